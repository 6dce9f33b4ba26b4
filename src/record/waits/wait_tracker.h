/* Follows each thread through its waits, in order of time, and makes the records that tell them. */
#pragma once

#include "record/waits/wait_stack.h"

enum step_kind {
    STEP_NAMED, /* The thread exists, perhaps since before the recording. */
    STEP_EXEC,
    STEP_BORN,
    STEP_EXITED,
    STEP_BLOCKED,
    STEP_PREEMPTED,
    STEP_RESUMED,
    STEP_LEAVING,   /* `stack` is the one that it is about to switch out with. */
    STEP_WAKING,    /* It wakes `woken`. `value` is the context. It may have a `stack`. */
    STEP_SEEN,      /* This only tells its `outer_tid`. */
    STEP_FOUND,     /* /proc showed it as blocked, if `value` is set, or else as running. */
    STEP_CHECKED,   /* This is the same, but overrules what the records have told. */
    STEP_READ,      /* `stack` was read during the wait that began at `value`. */
    STEP_RUN_DELAY, /* `value` is that of its schedstat. */
};

struct step {
    uint64_t time, value;
    enum step_kind kind;
    int32_t pid, tid, cpu;
    int32_t outer_tid, woken; /* These are in the first pid namespace, or 0. */
    struct wait_stack *stack; /* The step owns it until it is taken. */
};

typedef VEC(struct step) step_vec;

struct tracked_thread {
    struct target_thread id;
    uint32_t serial; /* An exec gives it another. */
    int32_t cpu, outer_tid;
    enum { TRACKED_UNKNOWN, TRACKED_RUNNABLE, TRACKED_BLOCKED } state;
    uint64_t since;
    struct wait_stack *stack;
    struct step wakeup; /* It has a time from the wake-up until the thread runs. */
    bool wakeup_is_written;
    /* These say that it is in the tracker's list of that name, or has been for this wait. */
    bool lacks_stack, lacks_run_delay;
    uint64_t run_delay_time;
};

/* Set the first three, and zero the rest. */
struct wait_tracker {
    const struct event *waits, *wakers; /* `wakers` may be NULL. */
    byte_vec *out;
    struct table threads; /* by tid */
    /* These tids are for the caller to take, and to ask /proc about. */
    u32_vec lack_stack, lack_run_delay;
    /* The rest is private. */
    u32_vec woken;
    struct table by_outer_tid, random_stacks;
    uint32_t serials;
    struct output payload;
};

static inline struct tracked_thread *wait_tracker_find(const struct wait_tracker *tracker,
                                                       int32_t tid)
{
    return table_get_pointer(&tracker->threads, (uint32_t)tid);
}

struct error *wait_tracker_take(struct wait_tracker *tracker, struct step *step);
/* Writes the wake-ups that it holds back. Call it after each run of steps. */
struct error *wait_tracker_flush(struct wait_tracker *tracker);
/* Writes the waits that go on as far as `time`, and forgets every thread's state. */
struct error *wait_tracker_stop(struct wait_tracker *tracker, uint64_t time);
/* For the end of a file, it writes the waits that go on as far as `time`. */
struct error *wait_tracker_cut(struct wait_tracker *tracker, uint64_t time);
/* For the start of the next, it writes each thread's state. */
struct error *wait_tracker_restate(struct wait_tracker *tracker, uint64_t time);
void wait_tracker_cleanup(struct wait_tracker *tracker);

/* These are the fields of the samples that it writes. A waker's lacks the address. */
#define WAIT_SAMPLE_FIELDS                                                                         \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |                \
     PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |             \
     PERF_SAMPLE_WEIGHT)
