/* Turns each segment of a recording into a block. */
#include "perfdata/reading/stored.h"
#include "perfdata/segment.h"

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

/* Returns whether the block can have the segment's stored bytes just as they are. */
static bool is_plain(const struct recording *recording, const struct segment *segment,
                     struct bytes body, const struct segment_check *check)
{
    return !(segment->flags & SEGMENT_IS_COMPRESSED) && !check->lost_size &&
           segment->header_size + body.size == segment_size(segment) &&
           !recording->catalog.header.storage.swapped;
}

static bool may_skim(const struct pass *pass, const struct segment *segment)
{
    return pass->takes_summaries && segment->flags & SEGMENT_HAS_ONLY_SAMPLES && segment->samples &&
           segment_size(segment) <= pass->end - pass->position;
}

static struct error *skim(struct pass *pass, const struct segment *segment, struct block *block,
                          struct plain_run *run)
{
    struct sample_run all = {segment->records_size, segment->samples, segment->earliest,
                             segment->latest, segment->flags & SEGMENT_HAS_KERNEL_SAMPLES};
    TRY_ALLOC(VEC_PUSH(&block->sample_runs, all));
    block->records.size = segment->records_size;
    block->place.was_skimmed = true;
    run->samples = segment->samples;
    pass->position += segment_size(segment);
    return NULL;
}

static void count_loss(struct pass *pass, const struct segment *segment, size_t size)
{
    pass->skipped += size;
    pass->has_lost_side_band |= size && !(segment->flags & SEGMENT_HAS_ONLY_SAMPLES);
}

struct error *segment_read(struct recording *recording, const struct segment *segment,
                           struct block *block, struct plain_run *run)
{
    uint64_t offset = recording->pass.position + segment->header_size;
    block->place = (struct block_place){offset, segment_size(segment) - segment->header_size,
                                        .segment_header_size = (uint16_t)segment->header_size};
    if (may_skim(&recording->pass, segment))
        return skim(&recording->pass, segment, block, run);
    struct bytes stored = {0};
    TRY(source_peek(recording, segment_size(segment), &stored));
    struct bytes body = body_of(segment, stored);
    struct segment_check check;
    segment_verify(segment, body, &check);
    if (check.lost_size)
        damage_at(recording, "a checksum is wrong", offset + check.first_fault);
    else if (body.size < block->place.size)
        damage_by_cut(recording, offset + body.size);
    /* A later pass may stop at its last block, and never come to damage_report. */
    if (check.lost_size && recording->end_reported)
        damage_report_late(recording, offset + check.first_fault);
    count_loss(&recording->pass, segment, check.lost_size);

    struct error *error = NULL;
    if (is_plain(recording, segment, body, &check) && is_mapped(recording, body))
        TRY(stored_survey(recording, body, &block->sample_runs, run));
    if (run->size && run->size == body.size) {
        block->records = body;
    } else {
        *run = (struct plain_run){0};
        error = extract(recording, segment, body, &check, block);
        if (!error)
            TRY(stored_survey(recording, block->records, &block->sample_runs, run));
        run->needs_learning |= run->size != block->records.size;
    }
    block->place.size = body.size;
    block->place.records_size = block->records.size;
    block->place.plain = is_plain(recording, segment, body, &check) && run->size == body.size;
    source_advance(recording, stored.size);
    if (!error || error->kind != ERROR_FORMAT)
        return error;
    error_free(error);
    damage_at(recording, "decompression fails", offset);
    count_loss(&recording->pass, segment, body.size);
    return NULL;
}

struct error *segment_reread(const struct recording *recording, struct block *block)
{
    uint64_t start = block->place.offset - block->place.segment_header_size;
    struct bytes stored = {.size = block->place.segment_header_size + block->place.size};
    AUTO(heap) uint8_t *copy = NULL;
    if (start + stored.size <= recording->mapped.size) {
        stored.data = recording->mapped.data + start;
    } else {
        TRY_ALLOC(stored.data = copy = malloc(stored.size));
        TRY(source_read_at(recording, start, copy, stored.size, &stored.size));
    }
    struct segment segment;
    if (!segment_decode(catalog_cursor(&recording->catalog, stored), &segment))
        return error_new(ERROR_FORMAT, "%s changed while it was being read", recording->name);
    struct bytes body = body_of(&segment, stored);
    struct segment_check check;
    segment_verify(&segment, body, &check);
    if (check.lost_size)
        damage_report_late(recording, block->place.offset + check.first_fault);
    block->records = body;
    if (block->place.was_skimmed && is_plain(recording, &segment, body, &check) &&
        is_mapped(recording, body))
        return NULL;
    struct error *error = extract(recording, &segment, body, &check, block);
    return error ? error_wrap(error, "cannot decompress %s", recording->name) : NULL;
}
