/* From the place that a probe names to the addresses that it stands for. */
#pragma once

#include "object/sdt_markers.h"
#include "probe/probe_target.h"

struct probe_point {
    uint64_t address;
    const char *name;                       /* of the function or the marker */
    uint32_t line;                          /* as the probe counts it, for a probe on a line */
    const struct source_function *function; /* or NULL */
    const struct probe_symbol *symbol;      /* the one that was named, or NULL */
    const struct sdt_marker *marker;        /* or NULL */
};

/* Zeroed is empty. */
struct probe_points {
    VEC(struct probe_point) list; /* by name, line and address */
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
