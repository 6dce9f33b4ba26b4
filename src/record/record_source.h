/* Which counter wrote a record, for which thread and when: all that the recorder reads of most. */
#pragma once

#include "base/table.h"
#include "events/counters.h"

struct record_source {
    const struct counter *counter; /* This is NULL if its id is unknown. */
    int32_t pid, tid;
    uint64_t time;
};

/* Zeroed is empty. It serves events that have PERF_SAMPLE_IDENTIFIER. */
struct counter_index {
    const struct counters *counters;
    struct table by_id;
};

struct error *counter_index_build(struct counter_index *index, const struct counters *counters);
void counter_index_cleanup(struct counter_index *index);

struct record_source record_source_of(const struct counter_index *index,
                                      const struct perf_event_header *record);

/* A FORK record's source is the parent; this is the child. */
struct fork_body {
    uint32_t pid, parent_pid, tid, parent_tid;
};

static inline const struct fork_body *fork_body_of(const struct perf_event_header *record)
{
    return (const void *)(record + 1);
}
