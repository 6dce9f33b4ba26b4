/*
 * Blocked time without BPF. The kernel samples a thread's stack each time that it leaves a CPU.
 * We hold that sample until the thread is back, and write it with the time between as its period.
 */
#pragma once

#include "record/record_source.h"
#include "record/rings.h"

#define OFF_CPU_EVENT_NAME "offcpu-time"

struct off_cpu_step {
    enum { STEP_SAMPLED, STEP_BLOCKED, STEP_PREEMPTED, STEP_RESUMED, STEP_EXITED } kind;
    int32_t tid;
    uint64_t time;
    struct absence *absence; /* owned, for STEP_SAMPLED */
};

struct off_cpu {
    uint32_t event;
    const struct perf_event_attr *attr;
    records_consumer *emit;
    void *context;
    /* The rest starts zeroed. */
    VEC(struct off_cpu_step) steps; /* not yet in order */
    struct table away;              /* thread to its `struct absence` */
};

/* Appends the event that off-CPU time is made from. */
struct error *off_cpu_add_event(struct event_list *events, const struct call_graph *chosen);
/* Turns that event's attr into the one that describes the samples written. */
void off_cpu_rewrite_attr(struct perf_event_attr *attr);

/* Sees every record. Sets `*is_taken` for one that must not be written as it is. */
struct error *off_cpu_observe(struct off_cpu *off_cpu, const struct perf_event_header *record,
                              const struct record_source *source, bool *is_taken);
/* Emits the waits that ended by `time`. Every ring must have been drained since then. */
struct error *off_cpu_advance(struct off_cpu *off_cpu, uint64_t time);
/* Emits the waits that still go on, as far as `time`. */
struct error *off_cpu_finish(struct off_cpu *off_cpu, uint64_t time);
void off_cpu_cleanup(struct off_cpu *off_cpu);
