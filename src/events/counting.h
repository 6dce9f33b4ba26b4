/* One run of counting: it starts the counters and the command, and reads them on a schedule. */
#pragma once

#include "events/control.h"
#include "events/counts.h"

/* A field that is 0 has no effect. */
struct counting_schedule {
    uint64_t delay_ms, timeout_ms, interval_ms, interval_count;
    bool starts_disabled; /* Only a control command enables the counters. */
};

struct reading {
    const struct counter_value *values; /* They are totals, one for each counter. */
    struct counts_times total, interval;
    bool is_last;
};

typedef struct error *reading_visitor(void *context, const struct reading *reading);

struct counting_options {
    struct counting_schedule schedule;
    struct control *control; /* It may be NULL. */
    const struct notes *notes;
    bool (*is_interrupted)(void);
    reading_visitor *visit;
    void *context;
};

/*
 * Counts until the target ends or `is_interrupted` says so. It visits a reading after each interval
 * and at the end. It sets `*is_cut_short` if a limit or a control command ends the run, and then
 * leaves the command running. With a delay, the counters must have been opened `start_by_hand`.
 */
struct error *counting_run(const struct counting_options *options, struct target *target,
                           struct counters *counters, bool *is_cut_short);
