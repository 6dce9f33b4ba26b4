/* The counts of `locus stat`: summed over counters, scaled, and averaged over runs. */
#pragma once

#include "base/series.h"
#include "events/counters.h"

enum tally_split { SPLIT_NONE, SPLIT_CPU, SPLIT_CORE, SPLIT_SOCKET, SPLIT_THREAD };

/* One event in one part of the target. */
struct tally_cell {
    struct series value; /* in the event's unit */
    struct series time_enabled, time_running;
    bool has_counter;
    double sum, enabled_sum, running_sum; /* of the reading under way */
};

struct tally_part {
    const char *name; /* "CPU0", "S0-D0-C1", "S0" or "app-123"; "" for the whole */
    uint64_t key;
    unsigned cpu_count;
    struct tally_cell *cells; /* one for each event */
};

/* What the clock and the command's resource usage say of one reading, in nanoseconds. */
struct tally_times {
    uint64_t elapsed, user, system;
};

/* Set the first three fields; the rest start as zeros. */
struct tally {
    const struct event_list *events;
    enum tally_split split;
    bool no_scaling;
    VEC(struct tally_part) parts;
    struct series elapsed, user, system;
    VEC(struct tallied_counter) counters;
    struct arena arena;
};

/* Starts on counters that have just been opened. */
struct error *tally_attach(struct tally *tally, const struct counters *counters);
/* Adds what was counted since the last reading to each series. */
struct error *tally_read(struct tally *tally, const struct tally_times *times);
/* Empties the series, as between intervals. */
void tally_clear(struct tally *tally);
void tally_cleanup(struct tally *tally);

/* A count that ran for part of its time, as it would be had it run throughout. */
double count_scaled(const struct counter_value *value);

/* duration_time, user_time and system_time have no counter. The list ends with NULL. */
extern const char *const tool_event_names[];
/* Copies an -e list, with each of those as a dummy event that bears its name. */
const char *tool_events_rewrite(struct arena *arena, const char *text);

bool event_is_clock(const struct event_spec *event);
/* "msec", "ns", a unit from sysfs, or "". */
const char *event_unit(const struct event_spec *event);

struct metric {
    double value;
    const char *unit; /* such as "insn per cycle"; NULL if there is no metric */
    bool is_percent;
    int decimals;
};

/* The usual ratio of an event to the time or to another event. */
struct metric tally_metric(const struct tally *tally, const struct tally_part *part, size_t event);
