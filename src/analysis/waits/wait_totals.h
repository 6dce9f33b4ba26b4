/* The sums of a recording's waits: by thread, and by site with the wakers of each. */
#pragma once

#include "analysis/waits/thread_states.h"
#include "base/measure.h"

/* Wakers with the same command name and stack are one. */
struct waker_totals {
    enum wakeup_kind kind;
    const char *comm; /* It is NULL unless a recorded thread was the waker. */
    const struct named_stack *stack;
    uint64_t count, time;
};

struct site_totals {
    const struct wait_site *site;
    const struct named_stack *stack;
    struct measure lengths;
    uint64_t inferred_time; /* So much of the sum is of waits that had no stack of their own. */
    const char *comm;       /* This is the name of its first thread. */
    uint32_t thread_count, last_thread;
    bool has_other_comms;
    VEC(struct waker_totals) wakers;
};

/* Every list is ordered by time, largest first. Zeroed is empty. It borrows from the states. */
struct wait_totals {
    VEC(const struct thread_life *) threads;
    VEC(struct site_totals) sites;
};

/* Tells whether a thread is to be counted. */
typedef bool thread_predicate(const void *context, const struct thread_life *thread);

struct error *wait_totals_add_up(const struct thread_states *states, thread_predicate *takes,
                                 const void *context, struct wait_totals *totals);
void wait_totals_cleanup(struct wait_totals *totals);
