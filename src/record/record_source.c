#include "record/record_source.h"

#include "perfdata/format.h"
#include "perfdata/record.h"

static size_t count_fields(const struct perf_event_attr *attr, uint64_t fields)
{
    return (size_t)__builtin_popcountll(attr->sample_type & fields);
}

struct error *counter_index_build(struct counter_index *index, const struct counters *counters)
{
    index->counters = counters;
    VEC_EACH (counter, &counters->open)
        TRY_ALLOC(table_put_pointer(&index->by_id, counter->id, counter));
    return NULL;
}

void counter_index_cleanup(struct counter_index *index)
{
    table_cleanup(&index->by_id);
}

struct record_source record_source_of(const struct counter_index *index,
                                      const struct perf_event_header *record)
{
    struct {
        int32_t pid, tid;
        uint64_t time;
    } stamp;
    const uint64_t *first = (const uint64_t *)(record + 1);
    const uint64_t *last = (const uint64_t *)((const uint8_t *)record + record->size) - 1;
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    const struct counter *counter = table_get_pointer(&index->by_id, is_sample ? *first : *last);
    if (!counter || record->type >= RECORD_HEADER_ATTR)
        return (struct record_source){0};
    const struct perf_event_attr *attr =
        &index->counters->events->specs.items[counter_listed_event(counter)].attr;
    const uint64_t *at = is_sample ? first + count_fields(attr, BEFORE_TID)
                                   : last + 1 - count_fields(attr, TRAILER_FIELDS);
    memcpy(&stamp, at, sizeof stamp);
    return (struct record_source){counter, stamp.pid, stamp.tid, stamp.time};
}
