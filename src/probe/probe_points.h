/* From the place that a probe names to the addresses that it stands for. */
#pragma once

#include "object/sdt_markers.h"
#include "probe/probe_target.h"

struct probe_point {
    uint64_t address;
    const char *name;                       /* This is the function's or the marker's. */
    uint32_t line;                          /* A probe on a line counts it so. */
    const struct source_function *function; /* It may be NULL. */
    const struct probe_symbol *symbol;      /* This is the one that was named, or NULL. */
    const struct sdt_marker *marker;        /* It may be NULL. */
};

/* Zeroed is empty. */
struct probe_points {
    VEC(struct probe_point) list; /* They are sorted by name, line and address. */
    struct source_functions functions;
    sdt_marker_vec markers;
};

struct probe_point_options {
    bool no_inlines;
    bool reads_variables;
};

/* Finds at least one point, or says why there is none. */
struct error *probe_points_find(struct probe_target *target, const struct probe_spec *spec,
                                const struct probe_point_options *options,
                                struct probe_points *out);
void probe_points_cleanup(struct probe_points *points);
