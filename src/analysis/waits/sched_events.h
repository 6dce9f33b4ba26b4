/*
 * The scheduler's events in a recording, in order of time and in one form, whether they were stored
 * as context-switch records, as the scheduler's tracepoints, or by `record --off-cpu`.
 */
#pragma once

#include "analysis/waits/wait_records.h"
#include "session/session.h"

enum sched_event_kind {
    SCHED_SWITCH_OUT,  /* `other` is the next thread, if that is known. */
    SCHED_SWITCH_IN,   /* It follows the SCHED_SWITCH_OUT of the same tracepoint. */
    SCHED_WAKEUP,      /* `other` is the waker, and `value` an enum wakeup_context. */
    SCHED_FORK,        /* `other` is the parent. */
    SCHED_EXEC,        /* It has no more. */
    SCHED_EXIT,        /* The thread may still run for a while. */
    SCHED_MIGRATE,     /* `other` moved it. `value` holds the old CPU above the new one. */
    SCHED_RUNTIME,     /* `value` is the CPU time that the kernel has just charged. */
    SCHED_RUN_DELAY,   /* `value` is all its time on run queues so far, by the kernel's count. */
    SCHED_ARGUMENTS,   /* `text` holds the process's arguments, each with a NUL after it. */
    SCHED_BEGINNING,   /* Sampling starts or resumes. It has no task. */
    SCHED_TICK,        /* Sampling is still on. It has no task. */
    SCHED_ENDING,      /* Sampling stops or pauses. It has no task. */
    SCHED_LEAVING,     /* `hit` has the stack with which it is about to switch out. */
    SCHED_WAITED,      /* `hit` is the off-CPU sample of its latest wait. */
    SCHED_WAKER_STACK, /* `hit` has the stack with which `other` woke it. */
    SCHED_SAMPLE,      /* `hit` is a sample of its CPU time. */
};

/* An id that is not known is -1. The idle task of every CPU has the tid 0. */
struct sched_task {
    int32_t pid, tid;
    struct bytes comm; /* A tracepoint may give it, perhaps without a NUL. */
};

struct sched_event {
    enum sched_event_kind kind;
    int32_t cpu; /* It may be -1. */
    uint64_t time, value;
    struct sched_task task, other;
    char state; /* After a switch out, this is ps's letter. 'R' means still runnable. */
    struct bytes text;
    const struct hit *hit; /* It is NULL unless the event came from a sample. */
};

/* What a recording can tell. */
struct sched_sources {
    bool switch_records, switch_tracepoints, wakeups, runtimes, off_cpu_samples;
};

struct sched_sources sched_sources_of(const struct recording_header *header);

typedef struct error *sched_event_visitor(void *context, const struct sched_event *event);

/* `with_stacks`, hits have their stacks, and the kinds that only bring a stack are given too. */
struct error *sched_events_visit(struct session *session, bool with_stacks,
                                 sched_event_visitor *visit, void *context);
