/* Takes the records from the rings: counts them, sets aside those not to be written, adds the rest.
 */
#pragma once

#include "record/off_cpu.h"
#include "record/overlap.h"
#include "record/process_filter.h"
#include "record/sink.h"

/* Zeroed is empty. */
struct intake {
    struct sink *sink;
    const struct counters *counters;
    struct counter_index index; /* built only if records must be told apart */
    struct overlap overlap;
    struct off_cpu off_cpu;
    struct process_filter filter;
    bool has_off_cpu, has_filter;
    bool has_news, has_side_band;   /* such records were added since these were last cleared */
    uint64_t first_time, last_time; /* of the samples that were added */
    uint64_t lost_in_rings;         /* the part of the lost samples that LOST records told of */
    struct recorder_totals totals;
};

/* With `sampling->off_cpu`, the last event is the one that off_cpu_add_event added. */
struct error *intake_open(struct intake *intake, const struct counters *counters,
                          const struct sampling *sampling, struct sink *sink);
/* Keeps only the records of the target's processes. */
struct error *intake_restrict(struct intake *intake, const struct target *target);
/* Two records_consumers: for the kernel's records, and for those that we made. */
struct error *intake_take(void *context, struct bytes records);
struct error *intake_add(void *context, struct bytes records);
/* Asks the counters how much they lost: the kernel writes that down only with its next record. */
struct error *intake_add_losses(struct intake *intake, const struct recording_header *header,
                                uint64_t time);
void intake_cleanup(struct intake *intake);
