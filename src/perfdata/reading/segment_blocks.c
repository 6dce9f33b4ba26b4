/* Turns each segment of a recording into a block. */
#include "base/workers.h"
#include "perfdata/reading/stored.h"
#include "perfdata/segment.h"

enum {
    HEADER_ROOM = 64 + SEGMENT_PIECES_MAX * sizeof(struct segment_piece),
    LOADS_PER_WORKER = 4,
    MAPPED_LOADS_PER_WORKER = 32, /* These need no buffer. */
    HEADERS_AHEAD_MAX = 256,
};

/* What a segment's stored bytes came to. */
struct outcome {
    size_t stored_size;
    struct segment_check check;
    struct plain_run run;
    bool is_plain, is_undecodable;
};

struct loaded_segment {
    uint64_t position;
    struct segment segment;
    struct outcome outcome;
    struct block block;
};

/* A first pass must read the segments that have side-band records, so workers go ahead of it. */
struct loaded_segments {
    VEC(struct loaded_segment) all;
    size_t count, taken;
};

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
    TRY(segment_extract(segment, body, check, block));
    /* A skimmed segment has only samples, whose sizes are checked as they are used. */
    if (!block->place.was_skimmed || check->lost_size || recording->catalog.header.storage.swapped)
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

static bool may_skim(const struct pass *pass, uint64_t position, const struct segment *segment)
{
    return pass->takes_summaries && segment->flags & SEGMENT_HAS_ONLY_SAMPLES && segment->samples &&
           segment_size(segment) <= pass->end - position;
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

/* It changes nothing but `block` and `out`, so it is thread-safe. */
static struct error *load(const struct recording *recording, const struct segment *segment,
                          struct bytes stored, struct block *block, struct outcome *out)
{
    struct bytes body = body_of(segment, stored);
    *out = (struct outcome){.stored_size = stored.size};
    segment_verify(segment, body, &out->check);
    out->is_plain = is_plain(recording, segment, body, &out->check);
    if (out->is_plain && is_mapped(recording, body))
        TRY(stored_survey(recording, body, &block->sample_runs, &out->run));
    block->records = body;
    if (out->run.size && out->run.size == body.size)
        return NULL;
    out->run = (struct plain_run){0};
    block->records = (struct bytes){0};
    struct error *error = extract(recording, segment, body, &out->check, block);
    if (error && error->kind != ERROR_FORMAT)
        return error;
    out->is_undecodable = error;
    error_free(error);
    TRY(stored_survey(recording, block->records, &block->sample_runs, &out->run));
    out->run.needs_learning |= out->run.size != block->records.size;
    out->is_plain &= out->run.size == body.size;
    return NULL;
}

/* Gives the bytes where they are mapped, or else reads them into the block. */
static struct error *fetch(const struct recording *recording, uint64_t start, size_t size,
                           struct block *block, struct bytes *out)
{
    if (start + size <= recording->mapped.size) {
        *out = (struct bytes){recording->mapped.data + start, size};
        return NULL;
    }
    TRY_ALLOC(VEC_RESERVE(&block->stored, size));
    out->data = block->stored.items;
    return source_read_at(recording, start, block->stored.items, size, &out->size);
}

void loaded_segments_free(struct loaded_segments *loaded)
{
    if (!loaded)
        return;
    VEC_EACH (one, &loaded->all)
        block_cleanup(&one->block);
    vec_cleanup(&loaded->all);
    free(loaded);
}

static struct error *load_one(void *context, UNUSED unsigned worker, size_t index)
{
    const struct recording *recording = context;
    struct loaded_segment *one = &recording->loaded->all.items[index];
    struct bytes stored = {0};
    one->block.place = (struct block_place){0};
    TRY(fetch(recording, one->position, segment_size(&one->segment), &one->block, &stored));
    return load(recording, &one->segment, stored, &one->block, &one->outcome);
}

static struct error *load_ahead(struct recording *recording)
{
    const struct pass *pass = &recording->pass;
    if (!recording->loaded)
        TRY_ALLOC(recording->loaded = calloc(1, sizeof *recording->loaded));
    struct loaded_segments *loaded = recording->loaded;
    size_t each = recording->mapped.size ? MAPPED_LOADS_PER_WORKER : LOADS_PER_WORKER;
    TRY_ALLOC(VEC_RESIZE(&loaded->all, recording->ahead.workers * each));
    size_t count = loaded->count = loaded->taken = 0;
    uint64_t position = pass->position;
    for (int i = 0; i < HEADERS_AHEAD_MAX && count < loaded->all.count && position < pass->end;
         i++) {
        struct loaded_segment *one = &loaded->all.items[count];
        struct bytes header = {0};
        TRY(fetch(recording, position, MIN(HEADER_ROOM, pass->end - position), &one->block,
                  &header));
        if (!segment_decode(catalog_cursor(&recording->catalog, header), &one->segment) ||
            segment_size(&one->segment) > pass->end - position)
            break;
        one->position = position;
        position += segment_size(&one->segment);
        count += !may_skim(pass, one->position, &one->segment);
    }
    TRY(workers_run(recording->ahead.workers, count, load_one, recording));
    loaded->count = count;
    return NULL;
}

static struct error *load_next(struct recording *recording, const struct segment *segment,
                               struct block *block, struct outcome *out)
{
    const struct pass *pass = &recording->pass;
    struct loaded_segments *loaded = recording->loaded;
    /* In the pipe format any segment may describe another event, which the workers would miss. */
    if (pass->takes_summaries && recording->ahead.workers > 1 &&
        !recording->catalog.header.storage.pipe_format &&
        (!loaded || loaded->taken == loaded->count))
        TRY(load_ahead(recording));
    loaded = recording->loaded;
    struct loaded_segment *next =
        loaded && loaded->taken < loaded->count ? &loaded->all.items[loaded->taken++] : NULL;
    if (next && next->position == pass->position) {
        struct block spare = *block;
        *block = next->block;
        block->place = spare.place;
        next->block = spare;
        *out = next->outcome;
        return NULL;
    }
    struct bytes stored = {0};
    TRY(source_peek(recording, segment_size(segment), &stored));
    return load(recording, segment, stored, block, out);
}

struct error *segment_read(struct recording *recording, const struct segment *segment,
                           struct block *block, struct plain_run *run)
{
    struct pass *pass = &recording->pass;
    uint64_t offset = pass->position + segment->header_size;
    block->place = (struct block_place){offset, segment_size(segment) - segment->header_size,
                                        .segment_header_size = (uint16_t)segment->header_size};
    if (may_skim(pass, pass->position, segment))
        return skim(pass, segment, block, run);
    struct outcome outcome;
    TRY(load_next(recording, segment, block, &outcome));
    const struct segment_check *check = &outcome.check;
    size_t body_size = outcome.stored_size - segment->header_size;
    if (check->lost_size)
        damage_at(recording, "a checksum is wrong", offset + check->first_fault);
    else if (body_size < block->place.size)
        damage_by_cut(recording, offset + body_size);
    /* A later pass may stop at its last block, and never come to damage_report. */
    if (check->lost_size && recording->end_reported)
        damage_report_late(recording, offset + check->first_fault);
    count_loss(pass, segment, check->lost_size);
    if (outcome.is_undecodable) {
        damage_at(recording, "decompression fails", offset);
        count_loss(pass, segment, body_size);
    }
    *run = outcome.run;
    block->place.size = body_size;
    block->place.records_size = block->records.size;
    block->place.plain = outcome.is_plain;
    source_advance(recording, outcome.stored_size);
    return NULL;
}

struct error *segment_reread(const struct recording *recording, struct block *block)
{
    struct bytes stored = {0};
    TRY(fetch(recording, block->place.offset - block->place.segment_header_size,
              block->place.segment_header_size + block->place.size, block, &stored));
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
