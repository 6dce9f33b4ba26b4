/* The arguments of an SDT marker: from assembler operands to the kernel's syntax. */
#pragma once

#include "base/output.h"
#include "probe/probe_points.h"

/*
 * Like probe_arguments_write. They are named arg1 and so on; one that cannot be read is left out.
 */
struct error *marker_arguments_write(struct probe_target *target, const struct probe_point *points,
                                     size_t count, struct output *texts, struct output *names);

/* Returns N if the expression is argN, and else 0. */
unsigned marker_argument_number(const char *expression);
/* Appends how to fetch a marker's argument, and its type: `type`, or if that is NULL its own. */
struct error *marker_argument_write(struct probe_target *target, const struct probe_point *point,
                                    unsigned number, const char *type, struct output *text);
