/* Takes the rings' records into a batch. It counts losses, and drops what is not to be kept. */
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
    bool has_trigger;          /* An event came that ends the file. */
    bool has_side_band;        /* Such records came since this was last cleared. */
    uint64_t switches;         /* So many records said that a thread left a CPU. */
    uint64_t lost_in_rings;    /* The LOST records add up to so many samples. */
    uint64_t recounted_losses; /* The counters' own counts have replaced so many of those. */
    u64_vec written_losses;    /* So many of each counter's losses are in the output. */
    uint64_t untold_losses;    /* An earlier file has so many that no ring has told of yet. */
    u64_vec dropped; /* The backlog cost each event so many samples that are not in it yet. */
    uint64_t all_dropped, stripped; /* It cost so many in all, and so many their stack bytes. */
    bool has_new_losses;            /* Some came since intake_add_losses. */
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
/* Moves the deferred records into the batch. Call it before the rings are drained again. */
struct error *intake_resume(struct intake *intake);
/* Adds records of what was lost since the last call, which the kernel may not have written yet. */
struct error *intake_add_losses(struct intake *intake, uint64_t time);
void intake_cleanup(struct intake *intake);
