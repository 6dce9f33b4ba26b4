/*
 * What bounded the elapsed time. From the thread that ends last, the path goes back in time. At a
 * wait it crosses to the waker, and at a thread's birth to its parent.
 */
#pragma once

#include "analysis/waits/wait_totals.h"

/* A stretch of one thread in one state. */
struct path_segment {
    uint64_t start, end;
    uint32_t thread; /* This is an index of the states' threads. */
    uint32_t site;   /* For STATE_BLOCKED, this is a wait that no recorded thread ended. */
    enum thread_state state;
};

/* One thread's share of the path. */
struct path_step {
    const struct thread_life *thread;
    uint64_t start, time, times[STATE_COUNT];
    const struct wait_site *site; /* It was blocked longest here. It may be NULL. */
    const char *function; /* It is the hottest of its own, if that has a tenth of the samples. */
    uint64_t samples;
    bool is_major; /* It is among the longest steps. */
};

/* Zeroed is empty. It borrows from the states. */
struct critical_path {
    VEC(struct path_segment) segments; /* They are in order of time, and so are the steps. */
    VEC(struct path_step) steps;
    uint64_t time;
    const struct thread_life *last; /* It is NULL if there is no thread. */
};

/* The path ends at one of the threads of `totals`. At most `major_count` steps are major. */
struct error *critical_path_find(const struct thread_states *states,
                                 const struct wait_totals *totals, size_t major_count,
                                 struct critical_path *path);
void critical_path_cleanup(struct critical_path *path);
