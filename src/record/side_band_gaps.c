#include "record/side_band_gaps.h"

#include "base/clock.h"
#include "machine/gaps.h"
#include "perfdata/sample.h"
#include "perfdata/writer.h"
#include "record/existing.h"

enum { LARGEST_SIDE_RECORD = PATH_MAX + 256 };

struct drain {
    struct intake *intake;
    bool has_samples;
    uint64_t last_time;
};

static const struct event *first_event(const struct intake *intake)
{
    return recording_header(intake->decoder)->events.items[0];
}

static uint64_t now_on_sample_clock(const struct intake *intake)
{
    return clock_ns(first_event(intake)->attr.clockid);
}

/* A reader would add the count to the lost samples. The record itself makes perf warn. */
static struct error *take_lost(struct intake *intake, const struct perf_event_header *record)
{
    struct side_record lost;
    TRY(side_record_decode(intake->decoder, record, &lost));
    if (!(first_event(intake)->attr.read_format & PERF_FORMAT_LOST))
        intake->totals->lost_side_records += lost.lost;
    lost.lost = 0;
    lost.origin.event = first_event(intake);
    return side_record_encode(&lost, &intake->batch.records);
}

static struct error *take_records(void *context, struct bytes records)
{
    struct drain *drain = context;
    RECORDS_EACH (record, records) {
        drain->last_time = record_time(drain->intake->decoder, record);
        if (record->type == PERF_RECORD_LOST && !drain->has_samples)
            TRY(take_lost(drain->intake, record));
        else
            TRY(intake_take(drain->intake, (struct bytes){(const uint8_t *)record, record->size}));
    }
    return NULL;
}

/* The kernel's own LOST record comes only with the ring's next record, and has no start. */
struct error *side_band_drain(struct side_band_gaps *gaps, struct rings *rings, struct ring *ring,
                              struct intake *intake)
{
    struct drain drain = {intake, !ring->is_side_band};
    uint64_t tail = ring->control->data_tail;
    TRY(ring_drain(rings, ring, take_records, &drain));
    uint64_t used = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) - tail;
    if (!drain.last_time || used + MIN(LARGEST_SIDE_RECORD, ring->data_size / 4) <= ring->data_size)
        return NULL;
    side_band_gaps_cleanup(gaps);
    *gaps = (struct side_band_gaps){.has_any = true};
    struct span gap = {drain.last_time, MAX(drain.last_time, now_on_sample_clock(intake))};
    return gap_encode(gap, &intake->batch.records);
}

struct error *side_band_refresh(struct side_band_gaps *gaps, struct intake *intake)
{
    if (!gaps->has_any)
        return NULL;
    AUTO(vec) thread_vec threads = {0};
    RECORDS_EACH (record, batch_records(&intake->batch)) {
        struct sample sample;
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        TRY(sample_decode(intake->decoder, record, &sample));
        if (sample.pid > 0 && !table_get(&gaps->threads, (uint32_t)sample.tid))
            TRY_ALLOC(table_put(&gaps->threads, (uint32_t)sample.tid, true) &&
                      VEC_PUSH(&threads, (struct target_thread){sample.pid, sample.tid}));
    }
    VEC_EACH (thread, &threads) {
        /* The time is taken first, so that the kernel's records of later changes prevail. */
        struct existing existing = {first_event(intake), intake_add, intake,
                                    .time = now_on_sample_clock(intake)};
        bool with_mappings = !table_get(&gaps->processes, (uint32_t)thread->pid);
        TRY_ALLOC(table_put(&gaps->processes, (uint32_t)thread->pid, true));
        TRY(existing_thread(&existing, *thread, with_mappings));
    }
    return NULL;
}

void side_band_gaps_cleanup(struct side_band_gaps *gaps)
{
    table_cleanup(&gaps->threads);
    table_cleanup(&gaps->processes);
}
