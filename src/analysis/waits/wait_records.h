/* What `record --off-cpu` and `--argv` store. docs/waits.md describes the format. */
#pragma once

#include "perfdata/extension.h"
#include "perfdata/header.h"

/* A sample is one wait: its time is when the thread ran again, and its period is the length. */
#define OFF_CPU_EVENT_NAME "offcpu-time"
/* A sample is a waker's stack. Its period is the wait that it ended, and its weight is the tid. */
#define WAKEUP_EVENT_NAME "wakeup-time"

static inline bool event_is_of_wakers(const struct event *event)
{
    return !strcmp(event->name, WAKEUP_EVENT_NAME);
}

/* Tells whether each sample stands for the `period` nanoseconds before its time. */
static inline bool event_measures_waits(const struct event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           event->attr.config == PERF_COUNT_SW_BPF_OUTPUT &&
           (!strcmp(event->name, OFF_CPU_EVENT_NAME) || event_is_of_wakers(event));
}

/* The bits of a wait's weight. Its address is the first argument of its system call. */
enum {
    WAIT_CAUSE_MASK = 0xff, /* This is the cause of a wait that has no kernel frames, or 0. */
    WAIT_ON_FUTEX = 1 << 8, /* It goes with that cause. */
    WAIT_IS_JOIN = 1 << 9,  /* If the call is futex, it waits for a thread to end. */
    WAIT_STACK_INFERRED = 1 << 10,
};

/* Each payload starts with ULEB128 numbers. */
enum {
    EXTENSION_WAKEUP = EXTENSION_FIRST_OF_WAITS, /* tid, waker's tid, enum wakeup_context */
    EXTENSION_RUN_DELAY,                         /* tid, the run delay of its schedstat */
    EXTENSION_ARGUMENTS,                         /* pid, then arguments that each end with a NUL */
    EXTENSION_SAMPLING_BEGINS,                   /* It has no payload, like those below. */
    EXTENSION_SAMPLING_GOES_ON,
    EXTENSION_SAMPLING_ENDS,
};

enum wakeup_context { WAKEUP_IN_THREAD, WAKEUP_IN_SOFTIRQ, WAKEUP_IN_INTERRUPT };

/* Takes the field common_flags of a tracepoint. */
static inline enum wakeup_context wakeup_context_of(uint64_t flags)
{
    enum { HARDIRQ = 0x08, SOFTIRQ = 0x10, NMI = 0x40 };
    if (flags & (HARDIRQ | NMI))
        return WAKEUP_IN_INTERRUPT;
    return flags & SOFTIRQ ? WAKEUP_IN_SOFTIRQ : WAKEUP_IN_THREAD;
}
