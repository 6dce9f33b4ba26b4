/* The output of `sched latency` and `sched timehist`, in perf's columns. */
#pragma once

#include "analysis/waits/sched_stats.h"

void sched_print_latencies(const struct sched_stats *stats, struct output *out);

struct timehist_style {
    bool wakeups, migrations, next, state, cpu_visual, idle_only;
    uint64_t max_stack;
    unsigned cpu_count;
    struct output *out;
    bool has_heading; /* It starts as false. */
};

/* Takes a `struct timehist_style`. The first line comes with the heading. */
struct error *timehist_print_line(void *context, const struct sched_line *line);
void timehist_print_summary(const struct sched_stats *stats, struct output *out);
