#include "perfdata/extension.h"

#include "perfdata/format.h"
#include "perfdata/record.h"

struct extension_header extension_header_of(uint32_t kind, uint64_t time, size_t payload_size)
{
    size_t size =
        MAX(sizeof(struct extension_header) + ALIGN_UP(payload_size, 8), EVENT_TYPE_RECORD_MIN);
    struct extension_header stored = {.header = {RECORD_HEADER_EVENT_TYPE, 0, (uint16_t)size},
                                      .kind = kind,
                                      .size = (uint32_t)payload_size,
                                      .time = time};
    memcpy(stored.magic, EXTENSION_MAGIC, sizeof stored.magic);
    return stored;
}

bool extension_is_portable(const struct perf_event_header *record)
{
    uint32_t kind = extension_decode(record).kind;
    return kind && kind != EXTENSION_SEGMENT && kind != EXTENSION_PIPE_CHECKSUM &&
           record->size % 8 == 0;
}

struct extension_record extension_decode(const struct perf_event_header *record)
{
    const struct extension_header *stored = (const void *)record;
    if (record->type != RECORD_HEADER_EVENT_TYPE || record->size < sizeof *stored ||
        memcmp(stored->magic, EXTENSION_MAGIC, sizeof stored->magic) != 0)
        return (struct extension_record){0};
    uint32_t size = stored->size;
    if (size > record->size - sizeof *stored)
        return (struct extension_record){0};
    return (struct extension_record){
        stored->kind, stored->time, {(const void *)(stored + 1), size}};
}

struct error *extension_encode(const struct extension_record *extension, byte_vec *records)
{
    struct bytes payload = extension->payload;
    if (payload.size > EXTENSION_PAYLOAD_MAX)
        return error_new(ERROR_LIMIT, "%zu bytes do not fit in a record", payload.size);
    struct extension_header stored =
        extension_header_of(extension->kind, extension->time, payload.size);
    size_t end = records->count + stored.header.size;
    TRY_ALLOC(VEC_RESERVE(records, end) && VEC_APPEND(records, &stored, sizeof stored) &&
              VEC_APPEND(records, payload.data, payload.size) && VEC_RESIZE(records, end));
    return NULL;
}

struct error *extension_encode_output(uint32_t kind, uint64_t time, struct output *payload,
                                      byte_vec *records)
{
    TRY(output_flush(payload));
    struct extension_record extension = {kind, time, {(const void *)payload->data, payload->size}};
    payload->size = 0;
    return extension_encode(&extension, records);
}
