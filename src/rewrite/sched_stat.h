/*
 * `inject -s`. A sched_stat_* sample says how long a thread waited, but has the stack of whoever
 * woke it. It is replaced by the thread's last sched_switch sample, with the wait as its period.
 */
#pragma once

#include "base/table.h"
#include "perfdata/tracepoints/tracepoint.h"

/* A zeroed one is empty. */
struct sched_stat {
    struct tracepoints *tracepoints;
    struct table switches; /* From a thread's id, it gives a copy of its last sched_switch. */
};

/* Sets `*record` to what the output should have for the sample. It may be NULL, for nothing. */
struct error *sched_stat_merge(struct sched_stat *merger, const struct recording *recording,
                               const struct sample *sample,
                               const struct perf_event_header **record);
void sched_stat_cleanup(struct sched_stat *merger);
