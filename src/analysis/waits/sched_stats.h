/* The scheduler's work on each thread, counted as `perf sched` counts it. */
#pragma once

#include "analysis/waits/thread_states.h"
#include "base/series.h"
#include "session/filter.h"

struct sched_thread {
    const struct thread_life *life;
    const char *comm;
    uint32_t merged; /* It stands for so many threads of one name. */
    /* A delay is the time on a run queue before a thread gets a CPU. */
    uint64_t runtime, delays, total_delay, longest_delay, longest_delay_start;
    struct series runs; /* These are its turns on a CPU. */
    uint64_t migrations;
    /* The rest is for while the recording is read. */
    uint64_t last_out, away, delay;
    int32_t last_cpu;
    bool has_run;
};

/* A line of `sched timehist`: a switch out, a wake-up or a migration. */
struct sched_line {
    const struct sched_event *event;
    struct sched_task task, other; /* These are the event's, with their names. */
    uint64_t away, delay, run;     /* For a switch out, these are of the turn that ends. */
};

struct sched_stats_options {
    struct filter_spec filter; /* Only times, CPUs, pids and tids are used. */
    bool with_stacks;
    /* If it is set, it is shown each line that the filter takes. */
    struct error *(*show)(void *context, const struct sched_line *line);
    void *context;
};

/* Zeroed is empty. */
struct sched_stats {
    VEC(struct sched_thread) threads; /* They include each CPU's idle task. */
    struct thread_states states;
    uint64_t start, end;
};

struct error *sched_stats_read(struct session *session, const struct sched_stats_options *options,
                               struct sched_stats *stats);
/* Drops the idle tasks and those that never ran. With `by_name`, threads of one name become one. */
void sched_stats_keep_latencies(struct sched_stats *stats, bool by_name);
/* `keys` lists some of runtime, switch, avg, max and pid, with commas. The largest comes first. */
struct error *sched_stats_sort(struct sched_stats *stats, const char *keys);
void sched_stats_cleanup(struct sched_stats *stats);

static inline uint64_t sched_mean_delay(const struct sched_thread *thread)
{
    return thread->total_delay / MAX(thread->delays, 1);
}
