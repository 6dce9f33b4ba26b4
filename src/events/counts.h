/* The counts of `locus stat`: summed over counters, scaled, and averaged over runs. */
#pragma once

#include "base/series.h"
#include "base/table.h"
#include "events/counters.h"
#include "events/topology.h"

enum counts_split {
    SPLIT_NONE,
    SPLIT_CPU,
    SPLIT_CORE,
    SPLIT_DIE,
    SPLIT_SOCKET,
    SPLIT_NODE,
    SPLIT_THREAD,
};

/* A cell is one event in one part of the target. */
struct counts_cell {
    struct series value; /* It is in the event's unit. */
    struct series time_enabled, time_running;
    unsigned counter_count;
    /* These belong to the reading under way. */
    double sum, enabled_sum, running_sum;
    bool scales_its_sum;
    pid_t last_tid;
};

struct counts_part {
    const char *name; /* It is like "CPU0", "S0-D0-C1", "N0" or "app-123", or "" for the whole. */
    uint64_t key;
    struct counts_cell cells[]; /* There is one for each event. */
};

/* These are the nanoseconds since the last reading, by the clock and by the command's usage. */
struct counts_times {
    uint64_t elapsed, user, system;
};

/* Set the fields up to `has_stored_times`, and leave the rest as zeros. */
struct counts {
    const struct event_list *events;
    enum counts_split split;
    bool no_scaling;
    const cpu_place_vec *places; /* It is needed to split by core, die, socket or node. */
    bool has_stored_times;       /* Counters give duration_time and its like, as in a file. */
    VEC(struct counts_part *) parts;
    struct series elapsed, user, system;
    VEC(struct counts_source) sources;
    struct table parts_by_key;
    struct arena arena;
};

/* Adds a counter that starts at zero. `comm` names its thread, or is NULL to ask this machine. */
struct error *counts_add_source(struct counts *counts, const struct counter *counter,
                                const char *comm);
/* Replaces the sources with counters that have just been opened. */
struct error *counts_attach(struct counts *counts, const struct counters *counters);
/* Adds the growth since the last call to each series. `values` has one for each source. */
void counts_update(struct counts *counts, const struct counter_value *values,
                   const struct counts_times *times);
/* Empties the series, as between intervals. */
void counts_clear(struct counts *counts);
void counts_cleanup(struct counts *counts);

/* duration_time, user_time and system_time have no counter. The list ends with NULL. */
extern const char *const tool_event_names[];
/* Copies an -e list, with each of those as a dummy event that bears its name. */
const char *tool_events_rewrite(struct arena *arena, const char *text);
/* Returns the one of `times` that the event stands for, or NULL if it has a real counter. */
const uint64_t *tool_event_time(const struct event_spec *event, const struct counts_times *times);

bool event_is_clock(const struct event_spec *event);
/* Returns "msec", "ns", a unit from sysfs, or "". */
const char *event_unit(const struct event_spec *event);
/* Returns what a count is multiplied by to be in that unit. */
double event_scale(const struct event_spec *event);
