/* Turns each segment of a recording into a block. */
#include "perfdata/segment.h"
#include "perfdata/stored.h"

/* Asks for no more than is sure to come, since a live pipe would wait for the rest. */
static struct error *peek_header(struct recording *recording, struct cursor *in)
{
    struct bytes bytes = {0};
    struct perf_event_header header;
    TRY(source_peek(recording, HEADER_SIZE, &bytes));
    *in = catalog_cursor(&recording->catalog, bytes);
    if (stored_peek(*in, &header) == NEXT_PARTIAL && bytes.size == HEADER_SIZE &&
        header.type == RECORD_HEADER_EVENT_TYPE)
        TRY(source_peek(recording, header.size, &bytes));
    *in = catalog_cursor(&recording->catalog, bytes);
    return NULL;
}

struct error *segment_find(struct recording *recording, struct segment *segment, bool *found)
{
    struct pass *pass = &recording->pass;
    struct cursor in = {0};
    TRY(peek_header(recording, &in));
    *found = segment_decode(in, segment);
    if (*found) {
        pass->expects_segment = true;
        return NULL;
    }
    struct perf_event_header header;
    bool is_cut = stored_peek(in, &header) == NEXT_PARTIAL &&
                  (cursor_left(&in) < HEADER_SIZE || header.type == RECORD_HEADER_EVENT_TYPE);
    if (!is_cut && (pass->expects_segment || segment_starts_at(in))) {
        damage_at(recording, "a segment has no header", pass->position);
        pass->is_at_garbage = true;
    }
    return NULL;
}

static struct bytes body_of(const struct segment *segment, struct bytes stored)
{
    return (struct bytes){stored.data + segment->header_size, stored.size - segment->header_size};
}

static struct error *extract(const struct recording *recording, const struct segment *segment,
                             struct bytes body, const struct segment_check *check,
                             struct block *block)
{
    block->buffer.count = 0;
    TRY(segment_extract(segment, body, check, &block->buffer));
    TRY(stored_normalize(recording, &block->buffer));
    block->records = (struct bytes){block->buffer.items, block->buffer.count};
    return NULL;
}

static bool is_mapped(const struct recording *recording, struct bytes bytes)
{
    return (uintptr_t)bytes.data - (uintptr_t)recording->mapped.data < recording->mapped.size &&
           (uintptr_t)bytes.data % 8 == 0;
}

static struct sample_run summary_of(const struct segment *segment)
{
    return (struct sample_run){segment->records_size, segment->samples, segment->earliest,
                               segment->latest, segment->flags & SEGMENT_HAS_KERNEL_SAMPLES};
}

struct error *segment_read(struct recording *recording, const struct segment *segment,
                           struct block *block, struct plain_run *run)
{
    uint64_t offset = recording->pass.position;
    struct bytes stored = {0};
    TRY(source_peek(recording, segment_size(segment), &stored));
    struct bytes body = body_of(segment, stored);
    struct segment_check check;
    segment_verify(segment, body, &check);
    bool is_cut = stored.size < segment_size(segment);
    if (check.lost_size)
        damage_at(recording, "a checksum is wrong",
                  offset + segment->header_size + check.first_fault);
    else if (is_cut)
        damage_by_cut(recording, offset + stored.size);
    recording->pass.skipped += check.lost_size;
    bool is_whole = !is_cut && !check.lost_size;
    bool is_plain = is_whole && !(segment->flags & SEGMENT_IS_COMPRESSED) &&
                    !recording->catalog.header.storage.swapped;
    block->place = (struct block_place){offset + segment->header_size, body.size,
                                        .segment_header_size = (uint16_t)segment->header_size};
    struct error *error = NULL;
    if (is_whole && recording->pass.takes_summaries && segment->flags & SEGMENT_HAS_ONLY_SAMPLES) {
        block->start = summary_of(segment);
        block->records.size = segment->records_size;
        run->samples = segment->samples;
    } else {
        if (is_plain && is_mapped(recording, body))
            *run = stored_survey(recording, body, &block->start);
        block->records = body;
        if (!body.size || run->size != body.size) {
            block->records = (struct bytes){0};
            error = extract(recording, segment, body, &check, block);
            *run = stored_survey(recording, block->records, &block->start);
            run->needs_learning |= run->size != block->records.size;
        }
    }
    block->place.records_size = block->records.size;
    block->place.plain = is_plain && run->size == body.size;
    source_advance(recording, stored.size);
    if (!error || error->kind != ERROR_FORMAT)
        return error;
    error_free(error);
    damage_at(recording, "decompression fails", offset);
    recording->pass.skipped += body.size;
    return NULL;
}

struct error *segment_reread(const struct recording *recording, struct block *block)
{
    struct block_place place = block->place;
    size_t size = place.segment_header_size + place.size;
    AUTO(heap) uint8_t *stored = malloc(size);
    TRY_ALLOC(stored);
    TRY(source_read_at(recording, place.offset - place.segment_header_size, stored, size, &size));
    struct segment segment;
    block->buffer.count = 0;
    if (!segment_decode(catalog_cursor(&recording->catalog, (struct bytes){stored, size}),
                        &segment))
        return NULL;
    struct bytes body = body_of(&segment, (struct bytes){stored, size});
    struct segment_check check;
    segment_verify(&segment, body, &check);
    struct error *error = extract(recording, &segment, body, &check, block);
    return error ? error_wrap(error, "cannot decompress %s", recording->name) : NULL;
}
