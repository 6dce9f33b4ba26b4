/*
 * Turns the bytes of a recording into blocks of records. Most records are plain, and are used
 * where they were read. From the first that is not (swapped, misaligned, compressed or with a
 * payload), the rest of a block is copied record by record. Segments are segment_blocks.c's.
 */
#include "perfdata/format.h"
#include "perfdata/reading/decompress.h"
#include "perfdata/reading/stored.h"
#include "perfdata/segment.h"

/* The making of one block. */
struct filling {
    struct recording *recording;
    byte_vec *records;
    bool first_visit; /* of these bytes; after a rewind the catalog already knows them */
};

static struct error *learn(const struct filling *filling, const struct perf_event_header *record)
{
    struct recording *recording = filling->recording;
    if (!filling->first_visit || record->type == PERF_RECORD_SAMPLE)
        return NULL;
    if (!record_type_name(record->type) && !recording->unknown_records++)
        recording->unknown_type = record->type;
    return damage_from_error(recording, catalog_add_record(&recording->catalog, record));
}

static struct error *learn_all(const struct filling *filling, struct bytes records)
{
    RECORDS_EACH (record, records)
        TRY(learn(filling, record));
    return NULL;
}

static struct error *learn_from(const struct filling *filling, size_t start)
{
    return learn_all(
        filling, (struct bytes){filling->records->items + start, filling->records->count - start});
}

static struct error *add_record(const struct filling *filling,
                                const struct perf_event_header *header, struct cursor body)
{
    size_t start = filling->records->count;
    TRY(stored_append(&filling->recording->catalog, filling->records, header, body));
    filling->recording->pass.samples += header->type == PERF_RECORD_SAMPLE;
    return learn_from(filling, start);
}

/* The record that comes just before garbage may end in garbage too. */
static void drop_last_if_broken(const struct filling *filling)
{
    struct bytes records = {filling->records->items, filling->records->count};
    const struct perf_event_header *last = NULL;
    uint64_t time_before = 0;
    RECORDS_EACH (record, records) {
        if (last && last->type == PERF_RECORD_SAMPLE)
            time_before = record_time(filling->recording, last);
        last = record;
    }
    if (!last || record_is_credible(filling->recording, last, time_before))
        return;
    filling->recording->pass.samples -= last->type == PERF_RECORD_SAMPLE;
    filling->records->count = (size_t)((const uint8_t *)last - records.data);
}

static void stop_at_garbage(const struct filling *filling, const char *what)
{
    struct recording *recording = filling->recording;
    struct pass *pass = &recording->pass;
    damage_at(recording, what, pass->position);
    drop_last_if_broken(filling);
    /* Nothing in a zstd stream can be read without all that came before. */
    pass->ended = pass->decompressor;
    pass->is_at_garbage = !pass->ended;
    if (pass->ended && recording->seekable)
        pass->skipped += pass->end - pass->position;
}

static void end_at_cut(struct recording *recording, size_t partial_size)
{
    const struct decompressor *decompressor = recording->pass.decompressor;
    recording->pass.ended = true;
    if (partial_size || (decompressor && decompressor->output.count))
        damage_by_cut(recording, recording->pass.position);
}

static struct error *add_decompressed(const struct filling *filling, byte_vec *bytes)
{
    struct recording *recording = filling->recording;
    struct plain_run run = {0};
    if (!recording->catalog.header.storage.swapped)
        run = stored_plain_run(bytes->items, bytes->count);
    size_t start = filling->records->count;
    TRY_ALLOC(VEC_APPEND(filling->records, bytes->items, run.size));
    recording->pass.samples += run.samples;
    if (run.needs_learning)
        TRY(learn_from(filling, start));
    struct cursor in = stored_cursor(recording, bytes);
    cursor_take(&in, run.size);
    struct perf_event_header header;
    enum next next = NEXT_WHOLE;
    while ((next = stored_peek(in, &header)) == NEXT_WHOLE && !stored_is_compressed(header.type))
        TRY(add_record(filling, &header, stored_take_body(&in, &header)));
    if (next != NEXT_PARTIAL)
        stop_at_garbage(filling, "compressed data holds no records");
    bytes_remove_front(bytes, bytes->count - cursor_left(&in));
    return NULL;
}

static bool is_decompressing(const struct pass *pass)
{
    return pass->decompressor && pass->decompressor->busy && !pass->ended;
}

static struct error *decompress(const struct filling *filling)
{
    struct pass *pass = &filling->recording->pass;
    while (is_decompressing(pass) && filling->records->count < BLOCK_SIZE) {
        struct error *error = decompressor_run(pass->decompressor, BLOCK_SIZE / 2);
        if (error && error->kind != ERROR_FORMAT)
            return damage_from_error(filling->recording, error);
        if (error) {
            error_free(error);
            stop_at_garbage(filling, "decompression fails");
        } else {
            TRY(add_decompressed(filling, &pass->decompressor->output));
        }
    }
    return NULL;
}

static struct error *add_compressed(const struct filling *filling, uint32_t type,
                                    struct cursor body)
{
    struct recording *recording = filling->recording;
    struct recording_storage *storage = &recording->catalog.header.storage;
    if (!recording->compressed) /* In a later pass, other threads read it. */
        recording->compressed = true;
    if (filling->first_visit)
        ++*(type == RECORD_COMPRESSED ? &storage->compressed_records
                                      : &storage->compressed2_records);
    uint64_t size = type == RECORD_COMPRESSED2 ? cursor_u64(&body) : UINT64_MAX;
    if (!recording->pass.decompressor)
        TRY(decompressor_new(&recording->pass.decompressor));
    TRY(decompressor_feed(recording->pass.decompressor,
                          (struct bytes){body.at, MIN(size, cursor_left(&body))}));
    return decompress(filling);
}

/* Takes the next `size` bytes, of which `in` may have some. They are kept if `into` is not NULL. */
static struct error *take_payload(const struct filling *filling, struct cursor *in, uint64_t size,
                                  uint8_t *into)
{
    struct recording *recording = filling->recording;
    uint64_t done = MIN(size, cursor_left(in));
    const uint8_t *start = cursor_take(in, done);
    if (into)
        memcpy(into, start, done);
    size_t got = 0;
    if (recording->seekable) {
        uint64_t present = MIN(size, recording->pass.end - recording->pass.position);
        if (into)
            TRY(source_read_at(recording, recording->pass.position, into, present, &got));
        done = present;
    }
    for (uint8_t sink[16384]; !recording->seekable && done < size; done += got) {
        TRY(source_read_some(recording, into ? into + done : sink, MIN(size - done, sizeof sink),
                             &got));
        if (!got)
            break;
    }
    if (done < size)
        end_at_cut(recording, 1);
    recording->pass.position += done;
    return NULL;
}

static struct error *add_payload(const struct filling *filling, uint32_t type, struct cursor *in,
                                 uint64_t size)
{
    struct recording *recording = filling->recording;
    if (filling->first_visit && type == RECORD_AUXTRACE)
        recording->aux_bytes += size;
    if (!filling->first_visit || type == RECORD_AUXTRACE ||
        size > recording->pass.end - recording->pass.position)
        return take_payload(filling, in, size, NULL);
    uint8_t *room = NULL;
    TRY(damage_from_error(recording, catalog_room(&recording->catalog, size, &room)));
    TRY(take_payload(filling, in, size, room));
    return damage_from_error(
        recording,
        catalog_add_feature(&recording->catalog, FEATURE_TRACING_DATA, (struct bytes){room, size}));
}

/* Part of a compressed record may still hold whole records. */
static struct error *add_last_scrap(const struct filling *filling, struct cursor *in,
                                    const struct perf_event_header *header)
{
    struct recording *recording = filling->recording;
    size_t size = cursor_left(in);
    if (size <= HEADER_SIZE || !stored_is_compressed(header->type)) {
        end_at_cut(recording, size);
        return NULL;
    }
    damage_by_cut(recording, recording->pass.position);
    recording->pass.position += size;
    cursor_take(in, HEADER_SIZE);
    return add_compressed(filling, header->type, cursor_slice(in, size - HEADER_SIZE));
}

/* Copies the whole records of `in`. `at_end` says that no bytes will follow them. */
static struct error *add_rest(const struct filling *filling, struct cursor *in, bool at_end)
{
    struct pass *pass = &filling->recording->pass;
    struct perf_event_header header;
    while (!pass->ended && !is_decompressing(pass)) {
        enum next next = stored_peek(*in, &header);
        if (next == NEXT_PARTIAL && at_end)
            return add_last_scrap(filling, in, &header);
        if (next == NEXT_GARBAGE)
            stop_at_garbage(filling, "there is no record");
        if (next != NEXT_WHOLE || filling->records->count >= BLOCK_SIZE || segment_starts_at(*in))
            break;
        struct cursor body = stored_take_body(in, &header);
        pass->position += header.size;
        TRY(stored_is_compressed(header.type) ? add_compressed(filling, header.type, body)
                                              : add_record(filling, &header, body));
        if (stored_has_payload(&header))
            TRY(add_payload(filling, header.type, in, stored_payload_size(&header, body)));
    }
    return NULL;
}

static struct error *read_window(struct recording *recording, byte_vec *window, bool *at_end)
{
    uint64_t left = recording->pass.end - recording->pass.position;
    /* A small part of a compressed file fills a block. */
    size_t size = recording->pass.decompressor
                      ? RECORD_SIZE_MAX
                      : block_limit(recording->pass.position) - recording->pass.position;
    TRY_ALLOC(VEC_RESERVE(window, BLOCK_SIZE));
    if (recording->seekable) {
        *at_end = left <= size;
        return source_read_at(recording, recording->pass.position, window->items, MIN(left, size),
                              &window->count);
    }
    TRY_ALLOC(VEC_APPEND(window, recording->unread.items, recording->unread.count));
    struct perf_event_header header;
    if (stored_peek(stored_cursor(recording, window), &header) != NEXT_PARTIAL)
        return NULL;
    size_t got = 0;
    TRY(source_read_some(recording, window->items + window->count, BLOCK_SIZE - window->count,
                         &got));
    window->count += got;
    *at_end = !got;
    return NULL;
}

static struct error *fill(const struct filling *filling, size_t *plain_size)
{
    struct recording *recording = filling->recording;
    if (is_decompressing(&recording->pass))
        return decompress(filling);
    bool at_end = false;
    TRY(read_window(recording, filling->records, &at_end));
    struct plain_run run = {0};
    byte_vec *rest = recording->seekable ? &recording->scratch : &recording->unread;
    TRY(stored_split(recording, filling->records, rest, &run));
    *plain_size = run.size;
    recording->pass.position += run.size;
    recording->pass.samples += run.samples;
    if (run.needs_learning)
        TRY(learn_from(filling, 0));
    struct cursor in = stored_cursor(recording, rest);
    TRY(add_rest(filling, &in, at_end));
    bytes_remove_front(rest, rest->count - cursor_left(&in));
    return NULL;
}

static struct error *read_segment(const struct filling *filling, const struct segment *segment,
                                  struct block *block)
{
    struct recording *recording = filling->recording;
    struct plain_run run = {0};
    TRY(segment_read(recording, segment, block, &run));
    recording_release_before(recording, block, recording->map_window);
    recording->pass.samples += run.samples;
    if (filling->first_visit && segment->flags & SEGMENT_IS_COMPRESSED)
        recording->catalog.header.storage.compressed_records += segment->piece_count;
    return run.needs_learning ? learn_all(filling, block->records) : NULL;
}

static struct error *skip_garbage(struct recording *recording)
{
    struct pass *pass = &recording->pass;
    uint64_t start = pass->position;
    TRY(resync(recording));
    pass->skipped += pass->position - start;
    /* A lost header is no garbage among the records. */
    pass->has_lost_side_band |= pass->samples || !recording->rebuilds_header;
    pass->is_at_garbage = pass->expects_segment = false;
    return NULL;
}

/* Reads records that are in no segment, as all of perf's are. */
static struct error *read_records(const struct filling *filling, struct block *block)
{
    struct recording *recording = filling->recording;
    struct pass *pass = &recording->pass;
    uint64_t offset = pass->position;
    struct plain_run run;
    TRY(mapped_block_find(recording, &block->sample_runs, &run));
    if (run.size) {
        block->records = (struct bytes){recording->mapped.data + offset, run.size};
        recording_release_before(recording, block, recording->map_window);
        pass->position += run.size;
        pass->samples += run.samples;
        if (run.needs_learning)
            TRY(learn_all(filling, block->records));
    } else {
        block->sample_runs.count = 0;
        TRY(fill(filling, &run.size));
        block->records = (struct bytes){block->buffer.items, block->buffer.count};
    }
    uint64_t size = pass->position - offset;
    block->place = (struct block_place){offset, size, block->records.size,
                                        .plain = size == run.size && size == block->records.size};
    return NULL;
}

struct error *block_read(struct recording *recording, struct block *block)
{
    struct pass *pass = &recording->pass;
    struct filling filling = {recording, &block->buffer, pass->blocks >= recording->blocks_learnt};
    pass->blocks++;
    recording->blocks_learnt = MAX(recording->blocks_learnt, pass->blocks);
    block->records = (struct bytes){0};
    block->place = (struct block_place){0};
    block->sample_runs.count = block->buffer.count = 0;
    struct segment segment;
    bool is_segment = false;
    if (!pass->is_at_garbage && !is_decompressing(pass))
        TRY(segment_find(recording, &segment, &is_segment));
    if (pass->is_at_garbage)
        return skip_garbage(recording);
    return is_segment ? read_segment(&filling, &segment, block) : read_records(&filling, block);
}
