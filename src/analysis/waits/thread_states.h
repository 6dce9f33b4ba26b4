/*
 * Each thread's life as a run of intervals in which it was running, runnable or blocked, with the
 * site of each wait and the thread that ended it.
 */
#pragma once

#include "analysis/waits/sched_events.h"
#include "analysis/waits/wait_stacks.h"
#include "base/sort.h"

enum thread_state { STATE_RUNNING, STATE_RUNNABLE, STATE_BLOCKED, STATE_COUNT };

/* How a blocked interval ended. */
enum wakeup_kind {
    WOKEN_UNSEEN,
    WOKEN_BY_THREAD,
    WOKEN_BY_EXIT, /* This is inferred: the waker ended during the wait, and was waited for. */
    WOKEN_BY_INTERRUPT,
    WOKEN_FROM_OUTSIDE, /* The waker is a thread that was not recorded. */
    WOKEN_NEVER,
};

#define NO_THREAD UINT32_MAX

struct interval {
    uint64_t start, end;
    uint8_t state;  /* enum thread_state */
    uint8_t wakeup; /* This is an enum wakeup_kind. The rest is for STATE_BLOCKED too. */
    bool stack_is_inferred;
    uint32_t site;
    uint32_t waker; /* This is an index of the threads, or NO_THREAD. */
    uint32_t waker_stack;
};

/* A sample of a thread's CPU time. */
struct stack_sample {
    uint64_t time;
    uint32_t stack;
    bool in_poll;
};

struct run_delay {
    uint64_t time, total;
};

struct thread_life {
    uint32_t index;
    int32_t pid, tid; /* The pid may be -1. */
    uint32_t parent;  /* It is an earlier thread, or NO_THREAD if the birth was not recorded. */
    const char *comm; /* It is the last name. */
    const char *arguments; /* They are joined by spaces, or NULL. */
    uint64_t start, end;
    bool has_exited;
    uint64_t times[STATE_COUNT];
    /* They cover [start, end) in order. A runnable one, perhaps empty, follows each ended wait. */
    VEC(struct interval) intervals;
    VEC(struct stack_sample) samples;

    /* The rest is for while the recording is read. */
    struct interval current;
    bool has_state; /* False until the first event that tells `current`. */
    bool sends_in_softirq;
    uint32_t next_site;
    size_t last_wait; /* This is 1 + an index of the intervals, or 0. */
    VEC(struct run_delay) run_delays;
};

struct thread_states {
    VEC(struct thread_life *) threads; /* They are in order of appearance, idle tasks included. */
    uint64_t start, end;
    struct sched_sources sources;
    struct wait_stacks stacks;
    struct arena arena;
};

struct thread_states_options {
    bool with_stacks;
    /*
     * It is shown each event and its thread before the event takes effect. With it, no intervals
     * are kept.
     */
    struct error *(*observe)(void *context, const struct sched_event *event,
                             const struct thread_life *thread);
    void *context;
};

/* Refuses a recording that has no context switches. `states` starts zeroed. */
struct error *thread_states_read(struct session *session,
                                 const struct thread_states_options *options,
                                 struct thread_states *states);
/* Leaves only what lies in the span. */
void thread_states_clip(struct thread_states *states, struct span span);
void thread_states_cleanup(struct thread_states *states);

static inline uint64_t interval_length(const struct interval *interval)
{
    return interval->end - interval->start;
}

/* Returns the last interval that starts before `time`, or NULL. */
static inline const struct interval *thread_interval_before(const struct thread_life *thread,
                                                            uint64_t time)
{
    const struct interval *items = thread->intervals.items;
    size_t count =
        time ? count_at_or_below(items, thread->intervals.count, sizeof *items, time - 1) : 0;
    return count ? &items[count - 1] : NULL;
}

/* Returns how many of its samples are from before `time`. */
static inline size_t thread_samples_before(const struct thread_life *thread, uint64_t time)
{
    const struct stack_sample *items = thread->samples.items;
    return time ? count_at_or_below(items, thread->samples.count, sizeof *items, time - 1) : 0;
}

static inline const struct thread_life *interval_waker(const struct thread_states *states,
                                                       const struct interval *interval)
{
    return interval->waker == NO_THREAD ? NULL : states->threads.items[interval->waker];
}

static inline bool thread_is_idle_task(const struct thread_life *thread)
{
    return thread->tid == 0;
}
