/* A probe's arguments, in the kernel's syntax for fetching them. */
#pragma once

#include "base/output.h"
#include "probe/probe_points.h"

/*
 * Appends " NAME=FETCH:TYPE" for each argument to each point's item of `texts`, and " NAME" to
 * `names`. The points are one event's, so all get the same names and types: where a value cannot
 * be had, a warning says so and a placeholder stands in.
 */
struct error *probe_arguments_write(struct probe_target *target, const struct probe_spec *spec,
                                    const struct probe_point *points, size_t count,
                                    struct output *texts, struct output *names);

/* Returns whether any argument needs DWARF. */
bool probe_reads_variables(const struct probe_spec *spec);

struct listed_variable {
    const char *type, *name;
};
typedef VEC(struct listed_variable) listed_variable_vec;

/* Appends the variables that can be fetched at `point`. Their strings last as long as `target`. */
struct error *probe_variables_list(struct probe_target *target, const struct probe_point *point,
                                   bool with_globals, listed_variable_vec *out);
