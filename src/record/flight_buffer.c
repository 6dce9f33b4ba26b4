#include "record/flight_buffer.h"

#include "perfdata/sample.h"

/* Records are dropped a chunk at a time, and a chunk is at most this share of either limit. */
enum { CHUNKS = 16 };

static void drop_oldest(struct flight_buffer *buffer)
{
    struct flight_chunk *oldest = buffer->chunks.items;
    buffer->size -= oldest->records.count;
    buffer->start = oldest->time;
    vec_cleanup(&oldest->records);
    vec_cleanup(&buffer->late);
    buffer->late = oldest->late;
    memmove(oldest, oldest + 1, --buffer->chunks.count * sizeof *oldest);
}

static bool needs_new_chunk(const struct flight_buffer *buffer)
{
    size_t count = buffer->chunks.count;
    if (!count)
        return true;
    const struct flight_chunk *last = &VEC_LAST(&buffer->chunks);
    uint64_t begun = count > 1 ? last[-1].time : buffer->start;
    return last->records.count >= buffer->size_limit / CHUNKS ||
           (buffer->duration && last->time - begun >= buffer->duration / CHUNKS);
}

struct error *flight_buffer_add(struct flight_buffer *buffer, struct bytes records, uint64_t time,
                                const byte_vec *late)
{
    if (needs_new_chunk(buffer))
        TRY_ALLOC(VEC_PUSH(&buffer->chunks, (struct flight_chunk){0}));
    struct flight_chunk *last = &VEC_LAST(&buffer->chunks);
    TRY_ALLOC(VEC_APPEND(&last->records, records.data, records.size));
    last->time = time;
    last->late.count = 0;
    TRY_ALLOC(VEC_APPEND(&last->late, late->items, late->count));
    buffer->size += records.size;
    while (buffer->chunks.count > 1) {
        bool is_old = buffer->duration && time - buffer->chunks.items[0].time > buffer->duration;
        if (!is_old && buffer->size <= buffer->size_limit)
            break;
        buffer->was_too_small |= buffer->duration && !is_old;
        drop_oldest(buffer);
    }
    return NULL;
}

struct error *flight_buffer_take(struct flight_buffer *buffer, const struct recording *decoder,
                                 uint64_t time, byte_vec *out)
{
    uint64_t from = buffer->duration ? time - MIN(time, buffer->duration) : 0;
    TRY_ALLOC(VEC_APPEND(out, buffer->late.items, buffer->late.count));
    TRY_ALLOC(VEC_RESERVE(out, out->count + buffer->size));
    while (buffer->chunks.count) {
        const byte_vec *records = &buffer->chunks.items[0].records;
        RECORDS_EACH (record, ((struct bytes){records->items, records->count}))
            if (record->type != PERF_RECORD_SAMPLE || record_time(decoder, record) >= from)
                TRY_ALLOC(VEC_APPEND(out, record, (size_t)record->size));
        drop_oldest(buffer);
    }
    return NULL;
}

void flight_buffer_cleanup(struct flight_buffer *buffer)
{
    VEC_EACH (chunk, &buffer->chunks) {
        vec_cleanup(&chunk->records);
        vec_cleanup(&chunk->late);
    }
    vec_cleanup(&buffer->late);
    vec_cleanup(&buffer->chunks);
}
