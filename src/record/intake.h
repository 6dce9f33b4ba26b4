/* Takes the records from the rings into a batch: counts losses, and drops what is not to be kept.
 */
#pragma once

#include "record/overlap.h"
#include "record/pipeline.h"
#include "record/process_filter.h"

/*
 * The rings are drained however far behind the stages are. Past the first size of backlog, samples
 * lose their stack bytes and keep the kernel's frame-pointer chain. Past the second they are lost.
 */
enum { BACKLOG_WITHOUT_STACKS = 128 << 20, BACKLOG_WITHOUT_SAMPLES = 256 << 20 };

/* Zeroed is empty. */
struct intake {
    struct pipeline *pipeline;
    const struct counters *counters;
    struct recording *decoder;
    struct counter_index index; /* It is built only if records must be told apart. */
    struct overlap overlap;
    struct process_filter filter;
    bool has_filter;
    struct batch batch;
    uint64_t horizon; /* Records after this time go into `deferred`, for the next batch. */
    byte_vec deferred;
    bool has_trigger;       /* An event came that ends the file. */
    bool has_side_band;     /* Such records came since this was last cleared. */
    uint64_t lost_in_rings; /* This is the part of the lost samples that LOST records told of. */
    u64_vec dropped;        /* For each event, the backlog cost so many samples. */
    uint64_t switches;      /* So many records told that a thread left a CPU. */
    uint64_t stripped;      /* It cost so many their stack bytes. */
    struct recorder_totals *totals;
};

/* `header` has the events as they are sampled. Set `pipeline` before any record is added. */
struct error *intake_open(struct intake *intake, const struct counters *counters,
                          const struct recording_header *header, struct recorder_totals *totals);
/* Keeps only the records of the target's processes. */
struct error *intake_restrict(struct intake *intake, const struct target *target);
/* These two are records_consumers: for the kernel's records, and for those that we made. */
struct error *intake_take(void *context, struct bytes records);
struct error *intake_add(void *context, struct bytes records);
/* Hands the batch to the pipeline, and begins the next with the deferred records. */
struct error *intake_submit(struct intake *intake);
/* Asks the counters how much they lost: the kernel writes that down only with its next record. */
struct error *intake_add_losses(struct intake *intake, uint64_t time);
void intake_cleanup(struct intake *intake);
