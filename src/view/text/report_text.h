/* A report as text, in perf's layout. */
#pragma once

#include "view/text/report_style.h"

/* Writes the comments that come before the first table. */
void report_text_start(const struct profile *profile, const struct layout *layout,
                       bool shows_header, struct output *out);

/* Writes one event's or group's rows with their call graphs, and flushes `out` as it goes. */
struct error *report_text_table(const struct rows *rows, const struct report_style *style,
                                struct output *out);
