/* The state of a recorder, for recorder.c and drain_loop.c alone. */
#pragma once

#include "record/counter_roles.h"
#include "record/host_header.h"
#include "record/intake.h"
#include "record/rings.h"
#include "record/schedule.h"
#include "record/side_band_gaps.h"
#include "record/waits/storm.h"

#include <poll.h>
#include <stdatomic.h>

enum { POLL_SIGNAL, POLL_TARGET, POLL_CONTROL, POLL_RINGS };

/* When each thing is next due, on CLOCK_MONOTONIC. */
struct timers {
    uint64_t flush, check, poll;
};

struct recorder {
    struct recorder_options options;
    struct counters counters;
    struct rings rings;
    struct host_header host;
    struct pipeline *pipeline;
    struct recorder_totals totals;
    struct intake intake;
    struct side_band_gaps gaps;
    struct counter_roles roles;
    struct storm storm;
    VEC(struct pollfd) polled;
    struct schedule schedule;
    struct timers due;
    uint64_t last_side_band; /* A poll last found such records then. */
    uint64_t storm_start;    /* They have come without a pause since then. */
    uint64_t sampling_since; /* See struct batch. */
    unsigned idle_rounds;
    bool has_news;           /* Records came since the last round ended. */
    bool samples_whole_cpus; /* It does so though the target is some processes. */
    bool is_described;       /* What was already running has its records. */
    bool is_announced, can_switch;
    atomic_bool must_stop, must_switch;
    int signal_fd; /* It tells of a change to those two. */
};

/* Starts the command, and drains the rings until the recording is over. The last batch is left. */
struct error *drain_loop_run(struct recorder *recorder);
