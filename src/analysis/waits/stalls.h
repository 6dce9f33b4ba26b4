/* The stretches in which an event loop did not return to its poll. */
#pragma once

#include "analysis/waits/wait_totals.h"

struct stall {
    const struct thread_life *thread;
    uint64_t start, end, times[STATE_COUNT];
    /* Most of the time on a CPU or blocked was spent in these frames, or in what they called. */
    struct named_stack stack;
};

/* The longest is first. They borrow from the states. */
typedef VEC(struct stall) stall_vec;

/* Finds up to `count` of at least `shortest` nanoseconds, in the threads of `totals`. */
struct error *stalls_find(const struct thread_states *states, const struct wait_totals *totals,
                          uint64_t shortest, size_t count, stall_vec *stalls);
