/*
 * A thread born while we attach may both inherit counters and be given its own, and so may all its
 * descendants. For each thread, event and CPU, this keeps the records of the first that wrote one.
 */
#pragma once

#include "record/record_source.h"

/* Zeroed is empty. */
struct overlap {
    struct table owners; /* (thread, event, CPU) to the thread's birth and the counter */
    struct table births; /* Ids are reused, so this has each thread's latest FORK's time. */
    struct table exits;  /* thread to its latest EXIT's time */
    uint64_t swept_at;
};

struct error *overlap_check(struct overlap *overlap, const struct perf_event_header *record,
                            const struct record_source *source, bool *is_duplicate);
void overlap_cleanup(struct overlap *overlap);
