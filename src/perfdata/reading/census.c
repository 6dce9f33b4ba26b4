#include "perfdata/reading/census.h"

static struct error *add_to_event(struct census *census, const struct event *event,
                                  struct event_census more)
{
    if (!event)
        return NULL;
    if (event->index >= census->by_event.count)
        TRY_ALLOC(VEC_RESIZE(&census->by_event, event->index + 1));
    census->by_event.items[event->index].samples += more.samples;
    census->by_event.items[event->index].lost_samples += more.lost_samples;
    return NULL;
}

/* A sample that reads counters is a sample of each that has grown. */
static struct error *add_sample(struct census *census, const struct recording *recording,
                                const struct sample *sample)
{
    const struct event_census one = {.samples = 1};
    if (!sample->counter_count)
        return add_to_event(census, sample->event, one);
    for (uint32_t i = 0; i < sample->counter_count; i++) {
        struct sample_counter counter = sample_counter_at(recording, sample, i);
        if (!counter.value || counter.value == table_get(&census->counter_values, counter.id))
            continue;
        TRY_ALLOC(table_put(&census->counter_values, counter.id, counter.value));
        TRY(add_to_event(census, counter.event, one));
    }
    return NULL;
}

struct error *census_add(struct census *census, const struct recording *recording,
                         const struct perf_event_header *record)
{
    census->total++;
    if (record->type < COUNT_OF(census->by_type))
        census->by_type[record->type]++;
    struct error *malformed = NULL;
    if (record->type == PERF_RECORD_SAMPLE) {
        struct sample sample;
        malformed = sample_decode(recording, record, &sample);
        if (!malformed)
            return add_sample(census, recording, &sample);
    } else if (record->type == PERF_RECORD_LOST_SAMPLES && !record_is_of_filtered_samples(record)) {
        struct side_record side;
        malformed = side_record_decode(recording, record, &side);
        if (!malformed)
            return add_to_event(census, side.origin.event,
                                (struct event_census){.lost_samples = side.lost});
    }
    error_free(malformed); /* it counts for its type, but for no event */
    return NULL;
}

void census_finish(struct census *census, const struct recording *recording)
{
    const struct recording_storage *storage = &recording_header(recording)->storage;
    census->by_type[RECORD_COMPRESSED] = storage->compressed_records;
    census->by_type[RECORD_COMPRESSED2] = storage->compressed2_records;
    census->total += storage->compressed_records + storage->compressed2_records;
}

void census_cleanup(struct census *census)
{
    vec_cleanup(&census->by_event);
    table_cleanup(&census->counter_values);
}
