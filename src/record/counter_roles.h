/*
 * Which of its counters samples an event that is unwound; see enum counter_role.
 *
 * The usual one copies as much of the stack as the rings allow. The one with a small copy takes
 * over while stacks are shallow, or samples are lost. The kernel drops a sample that interrupts
 * BPF's own code if its counter has a program, so that counter runs only once a runtime needs the
 * program.
 */
#pragma once

#include "events/counters.h"
#include "record/stage.h"

/* Chooses the roles that each event needs, and the sizes of its copies unless one was given. */
struct error *counter_roles_plan(const struct recorder_options *options);

/* Zeroed is the state at the start. Times are on CLOCK_MONOTONIC. */
struct counter_roles {
    uint64_t deep_stacks, losses; /* These were the counts at the last call. */
    uint64_t last_deep_at, small_until;
    unsigned returns, overloads; /* Each one lengthens the next wait. */
    bool must_confirm;
};

/* `losses` counts what overload has cost so far. */
struct error *counter_roles_adapt(struct counter_roles *roles, struct counters *counters,
                                  const struct stage_progress *progress, uint64_t losses,
                                  uint64_t now);
