#include "record/intake.h"

#include "perfdata/writer.h"
#include "record/sample_edit.h"

struct lost_body {
    uint64_t id, count;
};

struct error *intake_open(struct intake *intake, const struct counters *counters,
                          const struct recording_header *header, struct recorder_totals *totals)
{
    *intake = (struct intake){.counters = counters, .horizon = UINT64_MAX, .totals = totals};
    TRY_ALLOC(VEC_RESIZE(&intake->dropped, header->events.count));
    TRY_ALLOC(VEC_RESIZE(&intake->written_losses, counters->open.count));
    if (counters->may_overlap)
        TRY(counter_index_build(&intake->index, counters));
    return recording_of_events(header, &intake->decoder);
}

struct error *intake_restrict(struct intake *intake, const struct target *target)
{
    intake->has_filter = true;
    TRY(counter_index_build(&intake->index, intake->counters));
    return process_filter_open(&intake->filter, target);
}

static bool changes_processes(uint32_t type)
{
    return type == PERF_RECORD_MMAP || type == PERF_RECORD_MMAP2 || type == PERF_RECORD_COMM ||
           type == PERF_RECORD_FORK || type == PERF_RECORD_EXIT;
}

static bool is_expendable(const struct intake *intake, uint32_t event)
{
    return intake->counters->events->specs.items[event].is_expendable;
}

/* LOST_SAMPLES also tells of what the hardware dropped, which no counter's losses include. */
static void count_loss(struct intake *intake, const struct perf_event_header *record)
{
    const void *body = record + 1;
    bool is_of_ring = record->type == PERF_RECORD_LOST;
    uint64_t count = is_of_ring ? ((const struct lost_body *)body)->count : *(const uint64_t *)body;
    intake->totals->lost_samples += count;
    intake->lost_in_rings += is_of_ring ? count : 0;
    intake->has_new_losses |= is_of_ring;
}

static struct error *add_sample(struct intake *intake, const struct perf_event_header *record,
                                byte_vec *out)
{
    size_t backlog = pipeline_backlog(intake->pipeline) + out->count;
    struct sample sample;
    TRY(sample_decode(intake->decoder, record, &sample));
    const struct event_spec *spec = &intake->counters->events->specs.items[sample.event->index];
    intake->has_trigger |= spec->switches_output;
    if (backlog > BACKLOG_WITHOUT_SAMPLES) {
        intake->dropped.items[sample.event->index]++;
        intake->all_dropped++;
        intake->has_new_losses = true;
    } else if (event_is_unwound(spec)) {
        bool is_behind = backlog > BACKLOG_WITHOUT_STACKS;
        intake->stripped += is_behind;
        TRY_ALLOC(sample_copy_trimmed(&sample, is_behind ? 0 : SIZE_MAX, out));
    } else {
        TRY_ALLOC(VEC_APPEND(out, record, (size_t)record->size));
    }
    return NULL;
}

/* A ring tells of a loss only with its next record, which may be in the next file of a series. */
static void discount_earlier_losses(struct intake *intake, struct perf_event_header *record)
{
    struct lost_body *body = (void *)(record + 1);
    uint64_t earlier = MIN(body->count, intake->untold_losses);
    body->count -= earlier;
    intake->untold_losses -= earlier;
}

static struct error *add_record(struct intake *intake, const struct perf_event_header *record)
{
    bool is_deferred =
        intake->horizon != UINT64_MAX && record_time(intake->decoder, record) > intake->horizon;
    byte_vec *out = is_deferred ? &intake->deferred : &intake->batch.records;
    if (record->type == PERF_RECORD_SAMPLE)
        return add_sample(intake, record, out);
    struct side_record loss = {0};
    if (record->type == PERF_RECORD_LOST)
        TRY(side_record_decode(intake->decoder, record, &loss));
    if (loss.origin.event && is_expendable(intake, loss.origin.event->index))
        return NULL;
    if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
        count_loss(intake, record);
    intake->switches +=
        (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE) &&
        record->misc & PERF_RECORD_MISC_SWITCH_OUT;
    intake->totals->throttles += record->type == PERF_RECORD_THROTTLE;
    intake->has_side_band |= changes_processes(record->type);
    pipeline_observe(intake->pipeline, record);
    TRY_ALLOC(VEC_APPEND(out, record, (size_t)record->size));
    if (record->type == PERF_RECORD_LOST)
        discount_earlier_losses(intake, (void *)(out->items + out->count - record->size));
    return NULL;
}

struct error *intake_add(void *context, struct bytes records)
{
    RECORDS_EACH (record, records)
        TRY(add_record(context, record));
    return NULL;
}

static struct error *check_unwanted(struct intake *intake, const struct perf_event_header *record,
                                    bool *is_unwanted)
{
    struct record_source source = record_source_of(&intake->index, record);
    if (!source.counter)
        return NULL;
    return intake->has_filter ? process_filter_check(&intake->filter, record, &source, is_unwanted)
                              : overlap_check(&intake->overlap, record, &source, is_unwanted);
}

struct error *intake_take(void *context, struct bytes records)
{
    struct intake *intake = context;
    RECORDS_EACH (record, records) {
        bool is_unwanted = false;
        if (intake->index.counters)
            TRY(check_unwanted(intake, record, &is_unwanted));
        if (!is_unwanted)
            TRY(add_record(intake, record));
    }
    return NULL;
}

struct error *intake_resume(struct intake *intake)
{
    TRY_ALLOC(VEC_APPEND(&intake->batch.records, intake->deferred.items, intake->deferred.count));
    intake->deferred.count = 0;
    return NULL;
}

/* The count of lost records is the last word that a counter reads as. */
static uint64_t read_losses(const struct counter *counter)
{
    uint64_t words[5] = {0}; /* the count, two times, the id and the losses */
    ssize_t size = read(counter->fd, words, sizeof words);
    return size >= (ssize_t)sizeof *words ? words[(size_t)size / sizeof *words - 1] : 0;
}

static struct error *add_lost_samples(struct intake *intake, uint32_t event, int32_t cpu,
                                      uint64_t count, uint64_t time)
{
    struct side_record record = {.type = PERF_RECORD_LOST_SAMPLES,
                                 .origin = {recording_header(intake->decoder)->events.items[event],
                                            time, .cpu = MAX(cpu, 0)},
                                 .lost = count};
    intake->totals->lost_samples += count;
    return count ? side_record_encode(&record, &intake->batch.records) : NULL;
}

struct error *intake_add_losses(struct intake *intake, uint64_t time)
{
    intake->has_new_losses = false;
    for (uint32_t event = 0; event < intake->dropped.count; event++) {
        TRY(add_lost_samples(intake, event, 0, intake->dropped.items[event], time));
        intake->dropped.items[event] = 0;
    }
    uint64_t format = intake->counters->events->specs.items[0].attr.read_format;
    if (!(format & PERF_FORMAT_LOST) || format & PERF_FORMAT_GROUP)
        return NULL;
    intake->totals->lost_samples -= intake->lost_in_rings - intake->recounted_losses;
    intake->recounted_losses = intake->lost_in_rings;
    uint64_t all_written = 0;
    VEC_EACH (counter, &intake->counters->open) {
        uint64_t *written = &intake->written_losses.items[counter - intake->counters->open.items];
        uint64_t losses = read_losses(counter), count = losses - MIN(losses, *written);
        *written += count;
        all_written += *written;
        if (counter->event == COUNTER_TRACKER)
            intake->totals->lost_side_records += count;
        else if (!is_expendable(intake, counter->event))
            TRY(add_lost_samples(intake, counter->event, counter->cpu, count, time));
    }
    if (intake->batch.ends_file)
        intake->untold_losses = all_written - MIN(all_written, intake->lost_in_rings);
    return NULL;
}

void intake_cleanup(struct intake *intake)
{
    counter_index_cleanup(&intake->index);
    overlap_cleanup(&intake->overlap);
    process_filter_cleanup(&intake->filter);
    recording_cleanup(&intake->decoder);
    vec_cleanup(&intake->batch.records);
    vec_cleanup(&intake->deferred);
    vec_cleanup(&intake->dropped);
    vec_cleanup(&intake->written_losses);
}
