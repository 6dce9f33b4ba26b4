#include "perfdata/reading/off_cpu_samples.h"

#include "perfdata/format.h"
#include "perfdata/pipe_header.h"

enum { WORD = sizeof(uint64_t) };

bool off_cpu_adopt_events(struct catalog *catalog)
{
    const uint64_t needed = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_RAW;
    const uint64_t before_raw = PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN;
    bool has_some = false;
    VEC_EACH (item, &catalog->header.events) {
        struct known_event *known = (struct known_event *)*item;
        struct perf_event_attr *attr = &known->event.attr;
        if (attr->type != PERF_TYPE_SOFTWARE || attr->config != PERF_COUNT_SW_BPF_OUTPUT ||
            strcmp(known->event.name, "offcpu-time") != 0 ||
            (attr->sample_type & (needed | before_raw)) != needed)
            continue;
        known->wait_offset = known->fixed_size;
        attr->sample_type &= FIXED_FIELDS | PERF_SAMPLE_CGROUP;
        attr->sample_type |= PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
        catalog_lay_out(known);
        has_some = true;
    }
    return has_some;
}

/* A sample whose raw data is too short becomes a bare header, which readers report as malformed. */
static void put_converted(const struct known_event *known, const struct perf_event_header *record,
                          bool swapped, struct output *out)
{
    struct cursor in = cursor_over(record, record->size);
    cursor_take(&in, known->wait_offset);
    struct cursor raw = cursor_slice(&in, cursor_u32(&in));
    raw.swapped = swapped;
    uint32_t thread[2] = {cursor_u32(&raw)};
    thread[1] = cursor_u32(&raw);
    uint64_t period = cursor_u64(&raw);
    uint64_t count = cursor_u64(&raw);
    struct cursor chain = raw;
    if (!cursor_take_array(&raw, count, WORD) || raw.overrun) {
        output_record_header(out, PERF_RECORD_SAMPLE, 0);
        return;
    }

    uint64_t type = known->event.attr.sample_type;
    size_t start = out->size;
    output_bytes(out, record, known->fixed_size - WORD);
    output_u64(out, period);
    output_u64(out, count);
    uint64_t ip = 0;
    for (; count; count--) {
        uint64_t frame = cursor_u64(&chain);
        ip = ip || frame >= PERF_CONTEXT_MAX ? ip : frame;
        output_u64(out, frame);
    }
    if (type & PERF_SAMPLE_CGROUP)
        output_u64(out, cursor_u64(&raw));
    if (out->failure)
        return;
    struct perf_event_header header = {PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                                       (uint16_t)(out->size - start)};
    char *fields = mempcpy(out->data + start, &header, sizeof header);
    fields += type & PERF_SAMPLE_IDENTIFIER ? WORD : 0;
    memcpy(mempcpy(fields, &ip, sizeof ip), thread, sizeof thread);
}

struct error *off_cpu_convert(const struct catalog *catalog, struct block *block)
{
    AUTO(output) struct output out = {0};
    RECORDS_EACH (record, block->records) {
        const struct known_event *known =
            record->type == PERF_RECORD_SAMPLE ? catalog_sample_event(catalog, record) : NULL;
        if (known && known->wait_offset)
            put_converted(known, record, catalog->header.storage.swapped, &out);
        else
            output_bytes(&out, record, ALIGN_UP((size_t)record->size, 8));
    }
    TRY(output_flush(&out));
    block->buffer.count = 0;
    TRY_ALLOC(VEC_APPEND(&block->buffer, out.data, out.size));
    block->records = (struct bytes){block->buffer.items, block->buffer.count};
    return NULL;
}
