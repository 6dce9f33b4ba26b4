#include "perfdata/pipe_header.h"

#include "perfdata/checksum.h"
#include "perfdata/format.h"
#include "perfdata/record.h"

enum { BODY_SIZE_MAX = RECORD_SIZE_MAX / 8 * 8 - sizeof(struct perf_event_header) };

static struct error *put_attr(struct output *out, const struct event *event, uint32_t attr_size)
{
    size_t ids_size = event->id_count * sizeof *event->ids;
    if (attr_size + ids_size > BODY_SIZE_MAX)
        return error_new(
            ERROR_LIMIT, "%s was opened %zu times, and a pipe has room for %zu; write to a file",
            event->name, event->id_count, (BODY_SIZE_MAX - attr_size) / sizeof *event->ids);
    output_record_header(out, RECORD_HEADER_ATTR, attr_size + ids_size);
    attr_encode(&event->attr, attr_size, out);
    output_bytes(out, event->ids, ids_size);
    return NULL;
}

static void put_feature(struct output *out, uint32_t id, const struct output *contents)
{
    size_t padded = ALIGN_UP(contents->size, 8);
    output_record_header(out, RECORD_HEADER_FEATURE, sizeof(uint64_t) + padded);
    output_u64(out, id);
    output_padded(out, contents->data, contents->size, padded);
}

static struct error *put_features(struct output *out, const struct feature_source *source)
{
    AUTO(output) struct output contents = {0};
    for (uint32_t id = FEATURE_HOSTNAME; id < FEATURE_CPU_DOMAIN_INFO; id++) {
        contents.size = 0;
        if (feature_encode(source, id, &contents) &&
            contents.size + sizeof(uint64_t) <= BODY_SIZE_MAX)
            put_feature(out, id, &contents);
    }
    return output_flush(&contents);
}

/* EVENT_DESC has the names too, but with many events or ids it does not fit in a record. */
static void put_name(struct output *out, const struct event *event)
{
    if (!event->id_count || !event->name)
        return;
    size_t length = strnlen(event->name, PATH_MAX);
    size_t padded = ALIGN_UP(length + 1, 8);
    output_record_header(out, RECORD_EVENT_UPDATE, 2 * sizeof(uint64_t) + padded);
    output_u64(out, EVENT_UPDATE_NAME);
    output_u64(out, event->ids[0]);
    output_padded(out, event->name, length, padded);
}

static void put_tracing_data(struct output *out, struct bytes data)
{
    size_t padded = ALIGN_UP(data.size, 8);
    output_record_header(out, RECORD_HEADER_TRACING_DATA, 2 * sizeof(uint32_t));
    output_u32(out, (uint32_t)padded);
    output_u32(out, 0);
    output_padded(out, data.data, data.size, padded);
}

static void put_checksum(struct output *out)
{
    uint32_t payload[] = {(uint32_t)out->size,
                          checksum_of((struct bytes){(const uint8_t *)out->data, out->size})};
    struct extension_header header =
        extension_header_of(EXTENSION_PIPE_CHECKSUM, 0, sizeof payload);
    output_bytes(out, &header, sizeof header);
    output_padded(out, payload, sizeof payload, header.header.size - sizeof header);
}

struct error *pipe_header_encode(const struct feature_source *source, struct output *out)
{
    const struct recording_header *header = source->header;
    output_u64(out, FILE_MAGIC);
    output_u64(out, PIPE_HEADER_SIZE);
    VEC_EACH (event, &header->events)
        TRY(put_attr(out, *event, source->attr_size));
    TRY(put_features(out, source));
    if (header->tracing_data.size)
        put_tracing_data(out, header->tracing_data);
    VEC_EACH (event, &header->events)
        put_name(out, *event);
    put_checksum(out);
    /* This tells a reader that it has the whole header, and need not wait for a sample. */
    output_record_header(out, RECORD_FINISHED_ROUND, 0);
    return output_flush(out);
}

void output_carrier_record(struct output *out, const void *label, size_t label_size,
                           struct bytes piece)
{
    size_t size = MAX(label_size + ALIGN_UP(piece.size, 8),
                      EVENT_TYPE_RECORD_MIN - sizeof(struct perf_event_header));
    output_record_header(out, RECORD_HEADER_EVENT_TYPE, size);
    output_bytes(out, label, label_size);
    output_padded(out, piece.data, piece.size, size - label_size);
}

struct error *pipe_trailer_encode(const struct recording_header *header, struct output *out)
{
    VEC_EACH (entry, &header->build_ids)
        build_id_encode(entry, RECORD_HEADER_BUILD_ID, out);
    struct evidence_piece piece = {.total_size = header->evidence.size};
    memcpy(piece.magic, EVIDENCE_PIECE_MAGIC, sizeof piece.magic);
    for (; piece.offset < piece.total_size; piece.offset += piece.size) {
        piece.size = MIN(piece.total_size - piece.offset, BODY_SIZE_MAX - sizeof piece);
        output_carrier_record(out, &piece, sizeof piece,
                              (struct bytes){header->evidence.data + piece.offset, piece.size});
    }
    return output_flush(out);
}
