#include "record/intake.h"

#include "perfdata/writer.h"

struct lost_body {
    uint64_t id, count;
};

struct error *intake_open(struct intake *intake, const struct counters *counters,
                          const struct sampling *sampling, struct sink *sink)
{
    *intake = (struct intake){.sink = sink, .counters = counters, .has_off_cpu = sampling->off_cpu};
    if (sampling->off_cpu)
        intake->off_cpu = (struct off_cpu){.event = (uint32_t)counters->events->specs.count - 1,
                                           .attr = &VEC_LAST(&counters->events->specs).attr,
                                           .emit = intake_add,
                                           .context = intake};
    if (sampling->off_cpu || counters->may_overlap)
        TRY(counter_index_build(&intake->index, counters));
    return NULL;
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

static void observe(struct intake *intake, const struct perf_event_header *record)
{
    intake->has_side_band = true;
    sink_observe(intake->sink, record);
}

static void count_sample(struct intake *intake, const struct perf_event_header *record)
{
    uint64_t time = sample_time_of(record, &intake->counters->events->specs.items[0].attr);
    intake->first_time = intake->totals.samples ? MIN(intake->first_time, time) : time;
    intake->last_time = MAX(intake->last_time, time);
    intake->totals.samples++;
}

/* LOST_SAMPLES also tells of what the hardware dropped, which no counter's losses include. */
static void count_loss(struct intake *intake, const struct perf_event_header *record)
{
    const void *body = record + 1;
    bool is_of_ring = record->type == PERF_RECORD_LOST;
    uint64_t count = is_of_ring ? ((const struct lost_body *)body)->count : *(const uint64_t *)body;
    intake->totals.lost_samples += count;
    intake->lost_in_rings += is_of_ring ? count : 0;
}

struct error *intake_add(void *context, struct bytes records)
{
    struct intake *intake = context;
    RECORDS_EACH (record, records) {
        if (record->type == PERF_RECORD_SAMPLE)
            count_sample(intake, record);
        else if (record->type == PERF_RECORD_LOST || record->type == PERF_RECORD_LOST_SAMPLES)
            count_loss(intake, record);
        else if (record->type == PERF_RECORD_THROTTLE)
            intake->totals.throttles++;
        else if (changes_processes(record->type))
            observe(intake, record);
    }
    intake->has_news |= records.size > 0;
    return records.size ? sink_add(intake->sink, records) : NULL;
}

static struct error *set_aside(struct intake *intake, const struct perf_event_header *record,
                               bool *is_taken)
{
    struct record_source source = record_source_of(&intake->index, record);
    if (source.counter && intake->has_filter)
        TRY(process_filter_check(&intake->filter, record, &source, is_taken));
    else if (source.counter && intake->counters->may_overlap)
        TRY(overlap_check(&intake->overlap, record, &source, is_taken));
    if (source.counter && intake->has_off_cpu && !*is_taken)
        TRY(off_cpu_observe(&intake->off_cpu, record, &source, is_taken));
    return NULL;
}

struct error *intake_take(void *context, struct bytes records)
{
    struct intake *intake = context;
    if (!intake->index.counters)
        return intake_add(intake, records);
    const uint8_t *kept = records.data;
    RECORDS_EACH (record, records) {
        bool is_taken = false;
        TRY(set_aside(intake, record, &is_taken));
        if (!is_taken)
            continue;
        TRY(intake_add(intake, (struct bytes){kept, (size_t)((const uint8_t *)record - kept)}));
        kept = (const uint8_t *)record + record->size;
    }
    return intake_add(intake, (struct bytes){kept, (size_t)(records.data + records.size - kept)});
}

/* The count of lost records is the last word that a counter reads as. */
static uint64_t read_losses(const struct counter *counter)
{
    uint64_t words[5] = {0}; /* the count, two times, the id and the losses */
    ssize_t size = read(counter->fd, words, sizeof words);
    return size >= (ssize_t)sizeof *words ? words[(size_t)size / sizeof *words - 1] : 0;
}

struct error *intake_add_losses(struct intake *intake, const struct recording_header *header,
                                uint64_t time)
{
    uint64_t format = header->events.items[0]->attr.read_format;
    if (!(format & PERF_FORMAT_LOST) || format & PERF_FORMAT_GROUP)
        return NULL;
    AUTO(vec) byte_vec records = {0};
    intake->totals.lost_samples -= intake->lost_in_rings;
    intake->lost_in_rings = 0;
    VEC_EACH (counter, &intake->counters->open) {
        struct side_record record = {.type = PERF_RECORD_LOST_SAMPLES,
                                     .lost = read_losses(counter)};
        if (counter->event == COUNTER_TRACKER) {
            intake->totals.lost_side_records += record.lost;
        } else if (record.lost) {
            record.origin = (struct record_origin){.event = header->events.items[counter->event],
                                                   .time = time,
                                                   .cpu = MAX(counter->cpu, 0)};
            TRY(side_record_encode(&record, &records));
        }
    }
    return intake_add(intake, (struct bytes){records.items, records.count});
}

void intake_cleanup(struct intake *intake)
{
    counter_index_cleanup(&intake->index);
    overlap_cleanup(&intake->overlap);
    process_filter_cleanup(&intake->filter);
    off_cpu_cleanup(&intake->off_cpu);
}
