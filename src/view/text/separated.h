/* Fields of separated values, as -t and -x print them, that are safe to open in a spreadsheet. */
#pragma once

#include "base/output.h"

/*
 * Appends a name as one field. Control characters are escaped, and each separator becomes a dot, as
 * in perf. An apostrophe goes before a name that would start a formula or a quoted field.
 */
void separated_name(struct output *out, const char *name, const char *separator);
