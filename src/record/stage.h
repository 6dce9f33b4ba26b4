/*
 * The recorder is a list of stages over one machine; pipeline.c has the list. The thread that
 * drains the rings makes batches, and another thread takes each batch through every stage in turn.
 * By then the machine has the side-band records up to the batch's time.
 */
#pragma once

#include "base/workers.h"
#include "record/recorder.h"
#include "session/session.h"

struct counters;
struct journal;
struct runtime_readers;
struct unwinding;

struct batch {
    byte_vec records; /* They are in no order. A stage may change, drop and add records. */
    /* Every ring was drained of the records up to this time, on the samples' clock. */
    uint64_t complete_until;
    uint64_t time; /* No sample is later, and the side-band records are complete up to it. */
    uint64_t sampling_since; /* This is when sampling was last turned on, or 0 while it is off. */
    bool ends_round, must_flush;
    /* The first file has no beginning marked. The last batch ends one. */
    bool begins_file, ends_file;
    bool is_held; /* A flight recorder has taken its records, and nothing is to be written. */
    bool is_last; /* A stage must now add whatever it holds back. */
    struct bytes increment; /* This is added to the journal of evidence. */
};

static inline struct bytes batch_records(const struct batch *batch)
{
    return (struct bytes){batch->records.items, batch->records.count};
}

/* Makes `records` the batch's, and gives back the old buffer, emptied, to be filled next time. */
void batch_replace_records(struct batch *batch, byte_vec *records);

/* What the thread that drains the rings may read of the stages' work. */
struct stage_progress {
    _Atomic uint64_t written_bytes, file_bytes, finished_files;
    /* A runtime has attached BPF programs, and waits for their samples. */
    _Atomic bool needs_programs;
    /* So many stacks needed more than the small copy; see counter_roles.h. */
    _Atomic uint64_t deep_stacks;
};

/* What the stages share. It lasts until they are freed. */
struct stage_context {
    const struct recorder_options *options;
    const struct recorder_output *output;
    const struct counters *counters;
    /* It describes the samples that leave the stages opened so far, so `open` may change it. */
    struct recording_header *header;
    struct machine *machine;
    struct journal *journal;         /* This is NULL if no evidence is gathered. */
    struct runtime_readers *readers; /* This is NULL under --no-runtimes. */
    struct unwinding *unwinding;     /* This is set when the unwind stage is opened. */
    struct recorder_totals *totals;  /* A stage counts what it writes here. */
    struct stage_progress progress;
    uint64_t keep_from; /* A stage lowers this if it will ask the machine about an earlier time. */
    struct hit *hits[WORKERS_MAX]; /* Each worker's is made on first use. */
};

struct stage_type {
    /* Leaves `*stage` NULL if this recording has no use for it. Even on failure it is freed. */
    struct error *(*open)(struct stage_context *context, void **stage);
    /* An error ends the recording. */
    struct error *(*run)(void *stage, struct batch *batch);
    void (*free)(void *stage);
};

extern const struct stage_type waits_stage, arguments_stage, unwind_stage, split_stage,
    describe_stage, name_stage, write_stage;

/* What a stage does with each record of a batch. */
struct record_visitor {
    const struct recording *decoder; /* Make it with recording_of_events, in `open`. */
    /* The hit has no location. A visitor that rewrites appends what takes the sample's place. */
    struct error *(*visit)(void *context, struct hit *hit, byte_vec *out);
    void *context;
};

/*
 * Visits the samples among `records`, on as many threads as their number calls for. Unless `out` is
 * NULL, it gets the other records and what the visitor appends, in the order of `records`.
 */
struct error *stage_visit_samples(struct stage_context *context, struct bytes records,
                                  const struct record_visitor *visitor, byte_vec *out);
/*
 * For a stage before the unwind stage: gives the whole call chain of a hit that has registers and
 * stack bytes, with its runtime frames. The chain lasts until the worker's next call.
 */
struct error *stage_unwind_hit(struct stage_context *context, const struct hit *hit,
                               const u64_vec **chain);
/* Frees the workers, and with them every cache of the machine's answers. */
void stage_free_workers(struct stage_context *context);
