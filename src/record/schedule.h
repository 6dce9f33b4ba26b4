/* When the recorder samples, and when it starts another file: by the clock, and on command. */
#pragma once

#include "events/counters.h"
#include "record/pipeline.h"

#define NEVER UINT64_MAX

/* Set the first three fields, which are borrowed. Times are on CLOCK_MONOTONIC. */
struct schedule {
    const struct recorder_options *options;
    struct counters *counters;
    struct pipeline *pipeline;
    uint64_t began_at;
    size_t next_toggle; /* This is an index in the options' `toggles_ms`. */
    uint64_t next_switch_at, last_switch_at;
    uint64_t switches; /* So many files have been ended. */
    bool must_switch, must_stop;
};

/* Call this once the command has started. */
void schedule_begin(struct schedule *schedule, uint64_t now);
/* Returns when schedule_serve next has something to do, or NEVER. */
uint64_t schedule_next(const struct schedule *schedule);
/* Enables and disables the counters as the clock and the controller say. */
struct error *schedule_serve(struct schedule *schedule, bool has_commands, uint64_t now);
/* Whether the next batch must end its file. `has_trigger` says that it has a triggering event. */
bool schedule_ends_file(struct schedule *schedule, bool has_trigger, uint64_t now);
