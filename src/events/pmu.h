/* Performance monitoring units, as sysfs describes them. */
#pragma once

#include "events/event_list.h"

/* The kernel gives a sysfs file at most a page. */
enum { SYSFS_LINE_SIZE = 4096 };

struct pmu {
    const char *name, *directory;
    uint32_t type;
    const char *cpus; /* It serves these CPUs; NULL means all. */
    bool is_core;     /* It counts the generic hardware events. */
};
typedef VEC(struct pmu) pmu_vec;

/* Appends every PMU, in order of name. The strings go into `arena`. */
struct error *pmus_list(const struct event_sources *sources, struct arena *arena, pmu_vec *pmus);
/* Matches by name or shell pattern. "imc" also matches "uncore_imc" and "uncore_imc_0". */
bool pmu_matches(const struct pmu *pmu, const char *pattern);

/*
 * Reads the terms that a named event stands for, or its ".scale" or ".unit". Returns false if there
 * are none.
 */
bool pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix,
                    char text[SYSFS_LINE_SIZE]);
bool pmu_has_field(const struct pmu *pmu, const char *name);
/* Spreads `value` over the bits of `attr` that the PMU's format gives the field. */
struct error *pmu_set_field(const struct pmu *pmu, const char *name, uint64_t value,
                            struct perf_event_attr *attr);
/* Returns an error that lists the fields that the PMU does have. */
RETURNS_ERROR struct error *pmu_unknown_term(const struct pmu *pmu, const char *name);

/* Returns the field of `attr` called "config", "config1" or "config2", or NULL. */
__u64 *attr_config_field(struct perf_event_attr *attr, const char *name);
