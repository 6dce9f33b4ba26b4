#include "perfdata/segment.h"

#include "perfdata/checksum.h"
#include "perfdata/format.h"
#include "perfdata/reading/stored.h"

#include <zstd.h>
#include <zstd_errors.h>

enum {
    /* Damage costs the pieces that it touches, so plain ones are about a disk block each. */
    PLAIN_PIECE = 4 << 10,
    /* So many bytes of records fit in one compressed record, even if they do not shrink. */
    COMPRESSED_PIECE_MAX = 62 << 10,
    COMPRESSED_PIECE_MIN = 2 << 10,
    WINDOW_LOG_MAX = 18,
};

/* The pieces' sizes and checksums follow it. */
struct stored_header {
    struct extension_header extension;
    uint32_t checksum; /* It covers the rest of the record. */
    uint32_t flags, records_size, samples;
    uint64_t earliest, latest;
};

static uint32_t header_checksum(const uint8_t *header, size_t size)
{
    size_t start = offsetof(struct stored_header, flags);
    return checksum_of((struct bytes){header + start, size - start});
}

size_t segment_size(const struct segment *segment)
{
    size_t size = segment->header_size;
    for (size_t i = 0; i < segment->piece_count; i++)
        size += segment->pieces[i].size;
    return size;
}

bool segment_starts_at(struct cursor in)
{
    if (cursor_u32(&in) != RECORD_HEADER_EVENT_TYPE)
        return false;
    cursor_u32(&in);
    const uint8_t *magic = cursor_take(&in, strlen(EXTENSION_MAGIC));
    return cursor_u32(&in) == EXTENSION_SEGMENT &&
           !memcmp(magic, EXTENSION_MAGIC, strlen(EXTENSION_MAGIC));
}

bool segment_decode(struct cursor in, struct segment *segment)
{
    struct perf_event_header header;
    if (!segment_starts_at(in) || stored_peek(in, &header) != NEXT_WHOLE ||
        header.size < sizeof(struct stored_header) || header.size % 8)
        return false;
    *segment = (struct segment){.header_size = header.size,
                                .piece_count = (header.size - sizeof(struct stored_header)) /
                                               sizeof(struct segment_piece)};
    const uint8_t *start = cursor_take(&in, sizeof(struct extension_header));
    if (segment->piece_count > SEGMENT_PIECES_MAX ||
        cursor_u32(&in) != header_checksum(start, header.size))
        return false;
    segment->flags = cursor_u32(&in);
    segment->records_size = cursor_u32(&in);
    segment->samples = cursor_u32(&in);
    segment->earliest = cursor_u64(&in);
    segment->latest = cursor_u64(&in);
    for (size_t i = 0; i < segment->piece_count; i++) {
        segment->pieces[i].size = cursor_u32(&in);
        segment->pieces[i].checksum = cursor_u32(&in);
    }
    while (segment->piece_count && !segment->pieces[segment->piece_count - 1].size)
        segment->piece_count--;
    return segment->records_size <= SEGMENT_RECORDS_MAX && segment_size(segment) <= BLOCK_SIZE &&
           segment->samples <= segment->records_size / HEADER_SIZE;
}

static void write_header(const struct segment *segment, uint8_t *to)
{
    size_t size = segment->header_size;
    struct stored_header header = {
        extension_header_of(EXTENSION_SEGMENT, 0, size - sizeof header.extension),
        .flags = segment->flags,
        .records_size = segment->records_size,
        .samples = segment->samples,
        .earliest = segment->earliest,
        .latest = segment->latest};
    memcpy(mempcpy(to, &header, sizeof header), segment->pieces, size - sizeof header);
    header.checksum = header_checksum(to, size);
    memcpy(to, &header, sizeof header);
}

void segment_verify(const struct segment *segment, struct bytes body, struct segment_check *check)
{
    bool is_compressed = segment->flags & SEGMENT_IS_COMPRESSED;
    *check = (struct segment_check){0};
    for (size_t i = 0, offset = 0; i < segment->piece_count; offset += segment->pieces[i++].size) {
        struct bytes piece = {body.data + offset, segment->pieces[i].size};
        if (piece.size > body.size - offset) {
            check->is_sound[i] = !is_compressed;
            break;
        }
        /* Each part of a zstd frame builds on those before it. */
        check->is_sound[i] = !(is_compressed && check->lost_size) &&
                             checksum_of(piece) == segment->pieces[i].checksum;
        if (!check->is_sound[i] && !check->lost_size)
            check->first_fault = offset;
        check->lost_size += check->is_sound[i] ? 0 : piece.size;
    }
}

static struct error *decompress_frame(struct block *block, size_t size)
{
    TRY_ALLOC(VEC_RESERVE(&block->buffer, size + 1));
    if (!block->decompressor)
        TRY_ALLOC(block->decompressor = ZSTD_createDCtx());
    ZSTD_DCtx_reset(block->decompressor, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(block->decompressor, ZSTD_d_windowLogMax, WINDOW_LOG_MAX);
    ZSTD_inBuffer in = {block->frame.items, block->frame.count, 0};
    ZSTD_outBuffer out = {block->buffer.items, size, 0};
    size_t status = ZSTD_decompressStream(block->decompressor, &out, &in);
    if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation)
        return error_no_memory();
    if (ZSTD_isError(status))
        return error_new(ERROR_FORMAT, "%s", ZSTD_getErrorName(status));
    block->buffer.count = out.pos;
    return NULL;
}

struct error *segment_extract(const struct segment *segment, struct bytes body,
                              const struct segment_check *check, struct block *block)
{
    bool is_compressed = segment->flags & SEGMENT_IS_COMPRESSED;
    byte_vec *into = is_compressed ? &block->frame : &block->buffer;
    block->frame.count = block->buffer.count = 0;
    TRY_ALLOC(VEC_RESERVE(into, body.size));
    struct cursor in = cursor_over(body.data, body.size);
    for (size_t i = 0; i < segment->piece_count; i++) {
        struct cursor piece = cursor_slice(&in, MIN(segment->pieces[i].size, cursor_left(&in)));
        cursor_take(&piece, is_compressed ? HEADER_SIZE : 0);
        if (check->is_sound[i])
            TRY_ALLOC(VEC_APPEND(into, piece.at, cursor_left(&piece)));
    }
    return block->frame.count ? decompress_frame(block, segment->records_size) : NULL;
}

/* A cut loses the compressed piece that it falls in, so those end with rounds where they can. */
static size_t next_piece_size(struct bytes rest, bool is_compressed, size_t *record_end)
{
    size_t least = is_compressed ? COMPRESSED_PIECE_MIN : PLAIN_PIECE;
    size_t most = is_compressed ? MIN(COMPRESSED_PIECE_MAX, rest.size) : rest.size;
    size_t size = *record_end;
    for (const struct perf_event_header *record; size < most;) {
        record = record_at(rest, size);
        size = record ? size + ALIGN_UP((size_t)record->size, 8) : rest.size;
        if (size >= least && (!is_compressed || (record && record->type == RECORD_FINISHED_ROUND)))
            break;
    }
    *record_end = size - MIN(size, most);
    return MIN(size, most);
}

static void divide(struct segment *segment, struct bytes rest)
{
    size_t record_end = 0; /* A compressed piece may start inside a record. */
    while (rest.size) {
        size_t size = next_piece_size(rest, segment->flags & SEGMENT_IS_COMPRESSED, &record_end);
        segment->pieces[segment->piece_count++].size = (uint32_t)size;
        rest = (struct bytes){rest.data + size, rest.size - size};
    }
    segment->header_size =
        MAX(sizeof(struct stored_header) + segment->piece_count * sizeof(struct segment_piece),
            EVENT_TYPE_RECORD_MIN);
}

/* With this summary, a reader's first pass need not read the segment. */
static void summarize(struct segment *segment, const struct recording *events, struct bytes records)
{
    struct segment summary = {.flags = SEGMENT_HAS_ONLY_SAMPLES, .earliest = UINT64_MAX};
    RECORDS_EACH (record, records) {
        if (record->type == RECORD_FINISHED_ROUND)
            continue;
        uint64_t time = record->type == PERF_RECORD_SAMPLE ? record_time(events, record) : 0;
        if (!time)
            return;
        summary.samples++;
        summary.earliest = MIN(summary.earliest, time);
        summary.latest = MAX(summary.latest, time);
        summary.flags |= record_is_of_kernel(record) ? SEGMENT_HAS_KERNEL_SAMPLES : 0;
    }
    if (summary.samples)
        *segment = summary;
}

static struct error *compress_piece(ZSTD_CCtx *compressor, struct bytes piece, bool is_last,
                                    struct output *stored)
{
    char *room = output_reserve(stored, RECORD_SIZE_MAX);
    TRY_ALLOC(room);
    struct perf_event_header header = {.type = RECORD_COMPRESSED};
    ZSTD_inBuffer in = {piece.data, piece.size, 0};
    ZSTD_outBuffer out = {room, RECORD_SIZE_MAX, sizeof header};
    size_t left = ZSTD_compressStream2(compressor, &out, &in, is_last ? ZSTD_e_end : ZSTD_e_flush);
    if (left)
        return error_new(ERROR_SYSTEM, "cannot compress records: %s",
                         ZSTD_isError(left) ? ZSTD_getErrorName(left) : "they grew");
    header.size = (uint16_t)out.pos;
    memcpy(room, &header, sizeof header);
    stored->size += out.pos;
    return NULL;
}

struct error *segment_encode(const struct segment_encoder *encoder, struct bytes records,
                             struct output *out)
{
    struct segment segment = {0};
    if (!records.data)
        return NULL;
    if (encoder->events)
        summarize(&segment, encoder->events, records);
    if (encoder->compressor) {
        segment.flags |= SEGMENT_IS_COMPRESSED;
        ZSTD_CCtx_setPledgedSrcSize(encoder->compressor, records.size);
    }
    segment.records_size = (uint32_t)records.size;
    divide(&segment, records);
    size_t header_start = out->size;
    output_repeat(out, 0, segment.header_size);
    for (size_t i = 0; i < segment.piece_count; i++) {
        struct bytes piece = {records.data, segment.pieces[i].size};
        records.data += piece.size;
        size_t start = out->size;
        if (encoder->compressor)
            TRY(compress_piece(encoder->compressor, piece, i + 1 == segment.piece_count, out));
        else
            output_bytes(out, piece.data, piece.size);
        TRY(output_flush(out));
        piece = (struct bytes){(const uint8_t *)out->data + start, out->size - start};
        segment.pieces[i] = (struct segment_piece){(uint32_t)piece.size, checksum_of(piece)};
    }
    TRY(output_flush(out));
    write_header(&segment, (uint8_t *)out->data + header_start);
    return NULL;
}

size_t segments_shorten(uint8_t *stored, size_t size, size_t limit, struct bytes *header)
{
    *header = (struct bytes){stored, 0};
    size_t start = 0;
    struct segment segment;
    for (;; start += segment_size(&segment)) {
        if (!segment_decode(cursor_over(stored + start, size - start), &segment) ||
            start + segment.header_size > limit)
            return start;
        if (start + segment_size(&segment) > limit)
            break;
    }
    for (size_t i = segment.piece_count; start + segment_size(&segment) > limit;)
        segment.pieces[--i] = (struct segment_piece){0};
    segment.flags &= SEGMENT_IS_COMPRESSED;
    write_header(&segment, stored + start);
    *header = (struct bytes){stored + start, segment.header_size};
    return start + segment_size(&segment);
}
