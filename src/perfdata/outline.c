#include "perfdata/outline.h"

#include "perfdata/reader.h"

bool recording_has_outlines(const struct recording *recording)
{
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    VEC_EACH (event, &recording->catalog.header.events)
        if (((*event)->attr.sample_type & (needed | RARE_FIELDS)) != needed)
            return false;
    return true;
}

static inline bool holds_its_fields(const struct known_event *known,
                                    const struct perf_event_header *record)
{
    if (!known || record->size < known->fixed_size)
        return false;
    size_t words = (size_t)(record->size - known->fixed_size) / sizeof(uint64_t);
    return !(known->event.attr.sample_type & PERF_SAMPLE_CALLCHAIN) ||
           (words && record_word(record, known->fixed_size) < words);
}

/* The address and the thread lie just before the time, and the period ends the fixed fields. */
static inline void fill(const struct known_event *known, const struct perf_event_header *record,
                        struct outline *out)
{
    const uint8_t *time = (const uint8_t *)record + known->time_offset;
    out->event = &known->event;
    memcpy(&out->ip, time - 2 * sizeof(uint64_t), sizeof out->ip);
    memcpy(&out->pid, time - 2 * sizeof(uint32_t), sizeof out->pid);
    memcpy(&out->tid, time - sizeof(uint32_t), sizeof out->tid);
    memcpy(&out->time, time, sizeof out->time);
    out->period = known->event.attr.sample_type & PERF_SAMPLE_PERIOD
                      ? record_word(record, known->fixed_size - sizeof(uint64_t))
                      : known->blank.period;
    out->cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

struct error *outlines_take(const struct recording *recording, struct bytes *records,
                            struct outline *out, size_t limit, size_t *count)
{
    const uint8_t *at = records->data;
    const uint8_t *end = at + records->size;
    struct error *error = NULL;
    size_t taken = 0;
    while (at < end && taken < limit && !error) {
        const struct perf_event_header *record = (const void *)at;
        at += ALIGN_UP((size_t)record->size, 8);
        record_prefetch_beyond(record);
        if (record->type != PERF_RECORD_SAMPLE)
            continue;
        const struct known_event *known = catalog_sample_event(&recording->catalog, record);
        if (LIKELY(holds_its_fields(known, record)))
            fill(known, record, &out[taken++]);
        else
            error = sample_decode(recording, record, &(struct sample){0});
    }
    *records = (struct bytes){at, (size_t)(end - at)};
    *count = taken;
    return error;
}
