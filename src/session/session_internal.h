/* The parts of a session, for the session*.c files alone. */
#pragma once

#include "base/ordered_output.h"
#include "session/session.h"
#include "session/timeline.h"

#include <stdatomic.h>

/* A block of a file, as the first pass found it. */
struct chunk {
    struct block_place place;
    size_t size; /* Its records take so many bytes in memory. */
    uint64_t records_before;
    uint64_t sample_count;
    uint64_t earliest; /* No record in it or after it is earlier. */
};

/* With small batches, memory fetches the next records while these are worked on. */
enum { TASK_CACHE_SIZE = 256, BATCH_HITS = 16 };

struct cached_task {
    int32_t pid, tid;
    struct task task;
};

struct worker {
    struct resolver *resolver;
    struct stack_walker *walker;
    struct block block;
    VEC(struct keyed) deferred; /* Each is a position and a sample that waits for kallsyms. */
    size_t record_count;        /* So many samples wait in the next two. */
    const struct perf_event_header *records[BATCH_HITS];
    uint64_t positions[BATCH_HITS];
    struct hit hits[BATCH_HITS];
    struct cached_task tasks[TASK_CACHE_SIZE];
};

/* One worker's part in a visit. */
struct batcher {
    struct session *session;
    const struct visitor *visitor;
    struct worker *worker;
    struct output *out;
    enum hit_fields fields;
    size_t batch_size;
    bool reads_counters;
};

struct held_block {
    struct block block;
    VEC(struct keyed) records; /* These are the ones to queue, each with its time. */
    uint64_t latest;           /* No record in it is later. */
};

/* Records that wait for their turn. */
struct queue {
    VEC(struct held_block) blocks;
    VEC(struct held_block) spare_blocks;
    VEC(struct keyed) records; /* Each is a time and a record's address. */
    uint64_t records_read;
    uint64_t latest, latest_of_last_round;
    struct ordered_output text;
    struct table counter_values; /* It holds each counter's last value plus 1. */
};

struct losses {
    uint64_t samples, side_band;
};

struct session {
    struct session_options options;
    struct recording *recording;
    struct machine *machine;
    struct timeline timeline;
    struct session_totals totals;
    struct losses lost_in_rings, lost_by_events; /* They sum LOST, and LOST_SAMPLES. */
    bool is_stream, has_machine, timed;
    bool has_kernel_samples;
    atomic_bool has_skipped;
    VEC(struct chunk) chunks;
    struct queue queue;
    unsigned worker_count;
    struct worker **workers; /* Each is made on first use. */
};

/* Takes a session and the error of a malformed record. It warns once, unless reading is strict. */
struct error *session_skip(void *context, struct error *why);
/* Adds a record to the totals and to the timeline. Its time is 0 if it has none. */
struct error *session_take_in(struct session *session, const struct perf_event_header *record,
                              uint64_t time, uint64_t position);
bool session_reads_counters(const struct session *session);
void queue_cleanup(struct queue *queue);

/* Makes worker `index` ready for a visit. The caller sets `out` if the visit has an order. */
struct error *batcher_start(struct session *session, const struct visitor *visitor, unsigned index,
                            struct batcher *out);
/* Visits the samples that have been added. Their records must still be in memory. */
struct error *batcher_flush(const struct batcher *batcher);

/* Adds a sample, and visits the batch once it is full. Without times, `position` is the time. */
static inline struct error *batcher_add(const struct batcher *batcher,
                                        const struct perf_event_header *record, uint64_t position)
{
    struct worker *worker = batcher->worker;
    size_t count = worker->record_count++;
    worker->records[count] = record;
    worker->positions[count] = position;
    return UNLIKELY(count + 1 == batcher->batch_size) ? batcher_flush(batcher) : NULL;
}

void worker_free(struct worker *worker);

static inline bool visitor_is_stopped(const struct visitor *visitor)
{
    return visitor->stop && *visitor->stop;
}

/* These two visit a file whole, in no order and in time order. */
struct error *visit_unordered(struct session *session, const struct visitor *visitor);
struct error *visit_in_order(struct session *session, const struct visitor *visitor);
struct error *visit_stream(struct session *session, const struct visitor *visitor, bool *ended);
/* Visits one chunk ahead of a visit. While kallsyms loads, it may leave out kernel samples. */
struct error *visit_chunk_early(struct session *session, const struct visitor *visitor,
                                unsigned worker, size_t index);

/* Asks the kernel for the names of its sampled functions, until `*stop` is set. */
struct error *preload_kernel_names(const struct session *session, const atomic_bool *stop);
/* For as long as kallsyms loads, it demangles the names and finds the lines that have been met. */
struct error *preload_names(const struct session *session, enum hit_fields fields);
/* Loads the programs' symbols for as long as the kernel's are loading. */
struct error *preload_symbols(struct session *session, enum hit_fields fields);
/*
 * Finds the sources of some stacks from all over the file. In an ordered visit, every worker would
 * wait for the same file's DWARF, while here each opens another.
 */
struct error *preload_inlines(struct session *session, enum hit_fields fields);
