/*
 * Picks the records of some processes, and of those that they go on to start, from a recording of
 * whole CPUs. That takes a few descriptors, where a counter for each thread takes many thousands.
 */
#pragma once

#include "record/record_source.h"

/* Zeroed is empty. */
struct process_filter {
    struct table verdicts; /* The key is the pid. */
};

struct error *process_filter_open(struct process_filter *filter, const struct target *target);
struct error *process_filter_check(struct process_filter *filter,
                                   const struct perf_event_header *record,
                                   const struct record_source *source, bool *is_foreign);
void process_filter_cleanup(struct process_filter *filter);
