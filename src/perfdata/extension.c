#include "perfdata/extension.h"

#include "perfdata/format.h"
#include "perfdata/record.h"

struct extension_header {
    struct perf_event_header header;
    char magic[8];
    uint32_t kind, size;
    uint64_t time;
};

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
    size_t end = records->count + sizeof(struct extension_header) + ALIGN_UP(payload.size, 8);
    struct extension_header stored = {
        .header = {RECORD_HEADER_EVENT_TYPE, 0, (uint16_t)(end - records->count)},
        .kind = extension->kind,
        .size = (uint32_t)payload.size,
        .time = extension->time};
    memcpy(stored.magic, EXTENSION_MAGIC, sizeof stored.magic);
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
