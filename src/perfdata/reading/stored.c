#include "perfdata/reading/stored.h"

#include "perfdata/format.h"
#include "perfdata/reading/swap.h"
#include "perfdata/segment.h"

enum {
    /* perf's HEADER_TRACING_DATA is no larger; simpleperf's holds the data itself. */
    TRACING_DATA_RECORD_SIZE = 16,
    /* Each header says where the next is, so without prefetching a walk waits for every one. */
    PREFETCH_DISTANCE = 2048,
    PREFETCH_SPAN = 512,
    PREFETCH_RECORDS = 6,
};

static bool is_plausible(const struct perf_event_header *header)
{
    return header->size >= HEADER_SIZE && header->type && header->type < RECORD_TYPE_LIMIT;
}

enum next stored_peek(struct cursor in, struct perf_event_header *header)
{
    size_t left = cursor_left(&in);
    header->type = cursor_u32(&in);
    header->misc = cursor_u16(&in);
    header->size = cursor_u16(&in);
    if (in.overrun)
        return NEXT_PARTIAL;
    if (!is_plausible(header))
        return NEXT_GARBAGE;
    return header->size <= left ? NEXT_WHOLE : NEXT_PARTIAL;
}

bool stored_is_compressed(uint32_t type)
{
    return type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2;
}

bool stored_has_payload(const struct perf_event_header *header)
{
    return header->type == RECORD_AUXTRACE ||
           (header->type == RECORD_HEADER_TRACING_DATA && header->size <= TRACING_DATA_RECORD_SIZE);
}

uint64_t stored_payload_size(const struct perf_event_header *header, struct cursor body)
{
    if (!stored_has_payload(header))
        return 0;
    return header->type == RECORD_AUXTRACE ? cursor_u64(&body) : cursor_u32(&body);
}

struct cursor stored_take_body(struct cursor *in, const struct perf_event_header *header)
{
    cursor_take(in, HEADER_SIZE);
    return cursor_slice(in, header->size - HEADER_SIZE);
}

/* `fetched` is how far it has come, from 0. */
static inline void prefetch_from(const uint8_t *data, size_t position, size_t *fetched)
{
    /* A large record is a copy of a stack, and those that follow tend to have its size. */
    size_t size = ((const struct perf_event_header *)(data + position))->size;
    if (size > PREFETCH_DISTANCE) {
        for (size_t ahead = 1; ahead <= PREFETCH_RECORDS; ahead++)
            prefetch((const void *)((uintptr_t)data + position + ahead * size));
        return;
    }
    *fetched = MAX(*fetched, position + PREFETCH_DISTANCE - PREFETCH_SPAN);
    for (; *fetched < position + PREFETCH_DISTANCE; *fetched += CACHE_LINE)
        prefetch((const void *)((uintptr_t)data + *fetched));
}

static inline struct sample_run walk_samples(const struct recording *recording,
                                             struct bytes records, size_t offset, size_t *fetched)
{
    struct sample_run run = {.earliest = UINT64_MAX, .offset = (uint32_t)offset};
    for (; records.size - offset >= HEADER_SIZE; offset = run.offset + run.size) {
        prefetch_from(records.data, offset, fetched);
        const struct perf_event_header *record = (const void *)(records.data + offset);
        if (UNLIKELY(record->type != PERF_RECORD_SAMPLE || record->size > records.size - offset ||
                     record->size % 8))
            break;
        uint64_t time = catalog_sample_time(&recording->catalog, record);
        if (UNLIKELY(!time))
            break;
        run.earliest = MIN(run.earliest, time);
        run.latest = MAX(run.latest, time);
        run.has_kernel_samples |= record_is_of_kernel(record);
        run.size += record->size;
        run.count++;
    }
    return run;
}

struct sample_run block_sample_run(const struct recording *recording, const struct block *block,
                                   size_t offset, size_t *runs_taken)
{
    if (!block->sample_runs.count)
        return walk_samples(recording, block->records, offset, &(size_t){0});
    const struct sample_run *next = &block->sample_runs.items[*runs_taken];
    if (*runs_taken == block->sample_runs.count || next->offset != offset)
        return (struct sample_run){0};
    ++*runs_taken;
    return *next;
}

/* Adds the record after the run in `data`, and returns false if it is not whole and plain. */
static inline bool extend_plain_run(struct plain_run *run, const uint8_t *data, size_t size)
{
    const struct perf_event_header *record = (const void *)(data + run->size);
    if (UNLIKELY(record->size > size - run->size || record->size % 8 || !record->size))
        return false;
    if (LIKELY(record->type == PERF_RECORD_SAMPLE)) {
        run->samples++;
    } else if (record->type - 1 >= RECORD_CALLCHAIN_DEFERRED &&
               record->type != RECORD_FINISHED_ROUND) {
        if (!is_plausible(record) || stored_is_compressed(record->type) ||
            stored_has_payload(record) || segment_starts_at(cursor_over(record, record->size)))
            return false;
        run->needs_learning |= !extension_is_portable(record);
    }
    run->size += record->size;
    return true;
}

struct plain_run stored_plain_run(const uint8_t *data, size_t size)
{
    struct plain_run run = {0};
    for (size_t fetched = 0; size - run.size >= HEADER_SIZE;) {
        prefetch_from(data, run.size, &fetched);
        if (!extend_plain_run(&run, data, size))
            break;
    }
    return run;
}

struct error *stored_survey(const struct recording *recording, struct bytes bytes,
                            sample_run_vec *sample_runs, struct plain_run *out)
{
    *out = (struct plain_run){0};
    sample_runs->count = 0;
    for (size_t fetched = 0; bytes.size - out->size >= HEADER_SIZE;) {
        struct sample_run samples = walk_samples(recording, bytes, out->size, &fetched);
        TRY_ALLOC(!samples.count || VEC_PUSH(sample_runs, samples));
        out->size += samples.size;
        out->samples += samples.count;
        if (bytes.size - out->size < HEADER_SIZE || !extend_plain_run(out, bytes.data, bytes.size))
            break;
    }
    return NULL;
}

struct error *stored_append(const struct catalog *catalog, byte_vec *records,
                            const struct perf_event_header *header, struct cursor body)
{
    size_t padded = ALIGN_UP((size_t)header->size, 8);
    TRY_ALLOC(VEC_RESERVE(records, records->count + padded));
    struct perf_event_header *record = (void *)(records->items + records->count);
    records->count += padded;
    memset((uint8_t *)record + padded - 8, 0, 8);
    *record = *header;
    memcpy(record + 1, body.at, cursor_left(&body));
    if (body.swapped && record->type < RECORD_HEADER_ATTR)
        swap_record_body(catalog, record);
    return NULL;
}

struct error *stored_split(const struct recording *recording, byte_vec *buffer, byte_vec *rest,
                           struct plain_run *run)
{
    if (!recording->catalog.header.storage.swapped)
        *run = stored_plain_run(buffer->items, buffer->count);
    rest->count = 0;
    TRY_ALLOC(VEC_APPEND(rest, buffer->items + run->size, buffer->count - run->size));
    buffer->count = run->size;
    return NULL;
}

struct cursor stored_cursor(const struct recording *recording, const byte_vec *bytes)
{
    return catalog_cursor(&recording->catalog, (struct bytes){bytes->items, bytes->count});
}

struct error *stored_normalize(const struct recording *recording, byte_vec *records)
{
    AUTO(vec) byte_vec rest = {0};
    TRY(stored_split(recording, records, &rest, &(struct plain_run){0}));
    struct cursor in = stored_cursor(recording, &rest);
    for (struct perf_event_header header; stored_peek(in, &header) == NEXT_WHOLE;) {
        struct cursor body = stored_take_body(&in, &header);
        TRY(stored_append(&recording->catalog, records, &header, body));
        cursor_take(&in, stored_payload_size(&header, body));
    }
    return NULL;
}

static struct error *reread_records(const struct recording *recording, struct block_place place,
                                    byte_vec *records)
{
    TRY_ALLOC(VEC_RESERVE(records, BLOCK_SIZE));
    /* A place is larger than a block only by a payload at its end. */
    TRY(source_read_at(recording, place.offset, records->items, MIN(place.size, BLOCK_SIZE),
                       &records->count));
    return place.plain ? NULL : stored_normalize(recording, records);
}

struct error *recording_reread_block(const struct recording *recording, struct block_place place,
                                     struct block *block)
{
    block->place = place;
    block->sample_runs.count = 0;
    if (place.segment_header_size && !place.plain) {
        TRY(segment_reread(recording, block));
        return block_convert(recording, block);
    }
    if (place.plain && place.offset % 8 == 0 &&
        place.offset + place.size <= recording->mapped.size) {
        block->records = (struct bytes){recording->mapped.data + place.offset, place.size};
        return NULL;
    }
    byte_vec *records = &block->buffer;
    TRY(reread_records(recording, place, records));
    if (records->count < place.records_size)
        return error_new(ERROR_FORMAT, "%s changed while it was being read", recording->name);
    block->records = (struct bytes){records->items, records->count};
    /* The first reading may have dropped a broken last record. */
    if (records->count > place.records_size)
        block->records.size = whole_records_within(block->records, place.records_size);
    return block_convert(recording, block);
}

uint64_t record_stored_size(const struct recording *recording,
                            const struct perf_event_header *record)
{
    struct cursor body = record_body(record);
    body.swapped = recording->catalog.header.storage.swapped;
    return record->size + stored_payload_size(record, body);
}
