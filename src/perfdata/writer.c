/*
 * A file is laid out as: header, ids, attrs, a first copy of the features, records, the table of
 * features, and at the end the final features. Every write of records is followed by a table that
 * points to the first copy, and by a new header, so the file is whole whenever we are killed.
 */
#include "perfdata/writer.h"

#include "base/file.h"
#include "perfdata/checksum.h"
#include "perfdata/format.h"
#include "perfdata/pipe_header.h"
#include "perfdata/segment.h"

#include <errno.h>
#include <zstd.h>

enum {
    WRITE_THRESHOLD = 512 << 10,
    /* perf maps a buffer of this size for each compressed record. */
    EXPANDED_SIZE = 128 << 10,
    JOURNAL_PIECE = 32 << 10,
};

struct feature_table {
    uint64_t bits[FEATURE_BITS / 64];
    struct file_section sections[FEATURE_BITS];
    size_t count;
};

struct writer {
    struct writer_options options;
    struct feature_source source;
    struct file_header file; /* its data section is what has been written */
    struct feature_table first_features;
    uint64_t size;         /* of all that has been written */
    struct output pending; /* records, as they will be stored */
    struct output plain;   /* records that are in no segment yet */
    ZSTD_CCtx *compressor;
    struct recording *events; /* for the times of samples */
    uint64_t plain_total, stored_total;
    uint32_t events_checksum;
    uint64_t journal_size;
    bool failed;
};

static struct bytes bytes_of(const struct output *out)
{
    return (struct bytes){(const uint8_t *)out->data, out->size};
}

/* perf refuses an attr that is larger than it knows, so ours are as small as they can be. */
static uint32_t choose_attr_size(const struct recording_header *header, bool pipe_format)
{
    static const uint32_t sizes[] = {PERF_ATTR_SIZE_VER0, PERF_ATTR_SIZE_VER1, PERF_ATTR_SIZE_VER2,
                                     PERF_ATTR_SIZE_VER3, PERF_ATTR_SIZE_VER4, PERF_ATTR_SIZE_VER5,
                                     PERF_ATTR_SIZE_VER6, PERF_ATTR_SIZE_VER7};
    /* In a pipe, perf 6.1 looks for the ids after an attr of its own size, whatever ours says. */
    size_t used = pipe_format ? PERF_ATTR_SIZE_VER7 : 0;
    VEC_EACH (event, &header->events) {
        const uint8_t *bytes = (const uint8_t *)&(*event)->attr;
        for (size_t i = used; i < sizeof(struct perf_event_attr); i++)
            used = bytes[i] ? i + 1 : used;
    }
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (used <= sizes[i])
            return sizes[i];
    return (uint32_t)ALIGN_UP(used, 8);
}

/* `*done`, if given, is how much was written even when the whole was not. */
static struct error *write_at(const struct writer *writer, uint64_t offset, struct bytes bytes,
                              size_t *done)
{
    for (size_t size = 0; size < bytes.size;) {
        ssize_t wrote = pwrite(writer->options.fd, bytes.data + size, bytes.size - size,
                               (off_t)(offset + size));
        if (wrote < 0 && errno != EINTR)
            return error_errno(errno, "cannot write %s", writer->options.name);
        size += (size_t)MAX(wrote, 0);
        if (done)
            *done = size;
    }
    return NULL;
}

static uint64_t data_end(const struct writer *writer)
{
    return writer->file.data.offset + writer->file.data.size;
}

static struct bytes table_bytes(const struct feature_table *table)
{
    return (struct bytes){(const uint8_t *)table->sections, table->count * sizeof *table->sections};
}

/* `table` is the one that follows the records, or NULL while there is none. */
static struct error *write_header(struct writer *writer, const struct feature_table *table)
{
    memset(writer->file.features, 0, sizeof writer->file.features);
    if (table)
        memcpy(writer->file.features, table->bits, sizeof table->bits);
    return write_at(writer, 0, (struct bytes){(const uint8_t *)&writer->file, sizeof writer->file},
                    NULL);
}

/* The checksums come before the evidence, so that they outlive damage to the file's end. */
static bool put_checksums(const struct writer *writer, const struct feature_table *table,
                          struct output *out)
{
    struct section_checksum list[FEATURE_BITS] = {{CHECKSUM_OF_EVENTS, writer->events_checksum}};
    size_t count = 1;
    for (uint32_t id = 1; id < FEATURE_CHECKSUMS && !out->failure; id++) {
        if (!(table->bits[id / 64] >> id % 64 & 1))
            continue;
        struct file_section section = table->sections[count - 1];
        struct bytes contents = {bytes_of(out).data + section.offset, section.size};
        list[count++] = (struct section_checksum){id, checksum_of(contents)};
    }
    list[count++] =
        (struct section_checksum){FEATURE_EVIDENCE, checksum_of(writer->source.header->evidence)};
    output_bytes(out, list, count * sizeof *list);
    output_u32(out, checksum_of((struct bytes){(const uint8_t *)list, count * sizeof *list}));
    return true;
}

/* Appends each feature behind a preamble_entry. The table's offsets are those in `out`. */
static void put_features(const struct writer *writer, struct output *out,
                         struct feature_table *table)
{
    for (uint32_t id = 1; id < FEATURE_BITS; id++) {
        size_t start = out->size;
        struct preamble_entry entry = {.id = id};
        output_bytes(out, &entry, sizeof entry);
        bool is_present = id == FEATURE_CHECKSUMS ? put_checksums(writer, table, out)
                                                  : feature_encode(&writer->source, id, out);
        if (!is_present || out->failure) {
            out->size = start;
            continue;
        }
        entry.size = out->size - start - sizeof entry;
        memcpy(out->data + start, &entry, sizeof entry);
        output_repeat(out, 0, -entry.size % 8);
        table->bits[id / 64] |= UINT64_C(1) << id % 64;
        table->sections[table->count++] = (struct file_section){start + sizeof entry, entry.size};
    }
}

static struct error *start_file(struct writer *writer)
{
    const struct recording_header *header = writer->source.header;
    struct file_header *file = &writer->file;
    AUTO(output) struct output out = {0};
    output_repeat(&out, 0, sizeof *file);
    VEC_EACH (event, &header->events)
        output_bytes(&out, (*event)->ids, (*event)->id_count * sizeof(uint64_t));
    *file = (struct file_header){FILE_MAGIC, sizeof *file,
                                 writer->source.attr_size + sizeof(struct file_section)};
    file->attrs = (struct file_section){out.size, header->events.count * file->attr_entry_size};
    struct file_section ids = {.offset = sizeof *file};
    VEC_EACH (event, &header->events) {
        ids = (struct file_section){ids.offset + ids.size, (*event)->id_count * sizeof(uint64_t)};
        attr_encode(&(*event)->attr, writer->source.attr_size, &out);
        output_bytes(&out, &ids, sizeof ids);
    }
    TRY(output_flush(&out));
    writer->events_checksum =
        checksum_of((struct bytes){bytes_of(&out).data + sizeof *file, out.size - sizeof *file});
    output_string(&out, PREAMBLE_MAGIC);
    put_features(writer, &out, &writer->first_features);
    file->data.offset = out.size;
    /* This takes the room for the table now, so that a full disk cannot deny it later. */
    struct bytes table = table_bytes(&writer->first_features);
    output_repeat(&out, 0, table.size);
    TRY(output_flush(&out));
    memcpy(out.data, file, sizeof *file);
    writer->size = out.size;
    return write_at(writer, 0, bytes_of(&out), NULL);
}

static struct error *write_to_pipe(struct writer *writer)
{
    struct bytes bytes = bytes_of(&writer->pending);
    writer->size += bytes.size;
    return file_write_all(writer->options.fd, writer->options.name, bytes.data, bytes.size);
}

/*
 * After a failed write: ends the file with the records so far and the first copy of the features.
 */
static void fall_back(struct writer *writer)
{
    struct bytes table = table_bytes(&writer->first_features);
    struct error *error = write_at(writer, data_end(writer), table, NULL);
    error_free(write_header(writer, error ? NULL : &writer->first_features));
    error_free(error);
    if (!ftruncate(writer->options.fd, (off_t)(data_end(writer) + table.size)))
        writer->size = data_end(writer) + table.size;
}

/* After a write that failed part-way, this keeps the pieces within its first `size` bytes. */
static void keep_written_pieces(struct writer *writer, size_t size)
{
    uint8_t *stored = (uint8_t *)writer->pending.data;
    struct bytes header = {0};
    size = segments_shorten(stored, writer->pending.size, size, &header);
    error_free(write_at(writer, data_end(writer) + (size_t)(header.data - stored), header, NULL));
    writer->file.data.size += size;
}

static struct error *write_to_file(struct writer *writer)
{
    size_t size = writer->pending.size;
    struct bytes table = table_bytes(&writer->first_features);
    output_bytes(&writer->pending, table.data, table.size);
    TRY(output_flush(&writer->pending));
    TRY(write_header(writer, NULL)); /* the old table is about to be overwritten */
    size_t done = 0;
    struct error *error = write_at(writer, data_end(writer), bytes_of(&writer->pending), &done);
    if (error) {
        keep_written_pieces(writer, done - MIN(done, table.size));
        fall_back(writer);
        return error;
    }
    writer->file.data.size += size;
    writer->size = data_end(writer) + table.size;
    return write_header(writer, &writer->first_features);
}

static struct error *write_pending(struct writer *writer)
{
    TRY(output_flush(&writer->pending));
    if (!writer->pending.size)
        return NULL;
    struct error *error =
        writer->options.pipe_format ? write_to_pipe(writer) : write_to_file(writer);
    writer->pending.size = 0;
    writer->failed = error != NULL;
    return error;
}

/* Encodes segments from the front of `rest` until it has at most `kept` bytes. */
static struct error *encode_segments(const struct writer *writer, struct bytes *rest, size_t kept,
                                     struct output *out)
{
    const struct segment_encoder encoder = {writer->compressor, writer->events};
    while (rest->size > kept) {
        size_t size = whole_records_within(*rest, SEGMENT_RECORDS_MAX);
        if (!size)
            return error_new(ERROR_USAGE, "a record for %s is not whole", writer->options.name);
        TRY(segment_encode(&encoder, (struct bytes){rest->data, size}, out));
        *rest = (struct bytes){rest->data + size, rest->size - size};
    }
    return NULL;
}

/* Moves records into segments: all of them, or else only as many as fill a segment. */
static struct error *make_segments(struct writer *writer, bool takes_all)
{
    TRY(output_flush(&writer->plain));
    struct bytes rest = bytes_of(&writer->plain);
    size_t start = writer->pending.size;
    TRY(encode_segments(writer, &rest, takes_all ? 0 : SEGMENT_RECORDS_MAX, &writer->pending));
    writer->plain_total += writer->plain.size - rest.size;
    writer->stored_total += writer->pending.size - start;
    if (rest.size)
        memmove(writer->plain.data, rest.data, rest.size);
    writer->plain.size = rest.size;
    return NULL;
}

static struct error *start_compressor(struct writer *writer, int level)
{
    TRY_ALLOC(writer->compressor = ZSTD_createCCtx());
    if (ZSTD_isError(ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, level)))
        return error_new(ERROR_USAGE, "%d is not a level of zstd compression", level);
    writer->source.compression_level = (uint32_t)level;
    writer->source.compression_ratio = 1;
    writer->source.expanded_size = EXPANDED_SIZE;
    return NULL;
}

/* Otherwise readers order records by their position, which a segment's summary does not give. */
static bool all_records_have_times(const struct recording_header *header)
{
    VEC_EACH (event, &header->events)
        if (!(*event)->attr.sample_id_all || !((*event)->attr.sample_type & PERF_SAMPLE_TIME))
            return false;
    return true;
}

struct error *writer_open(const struct writer_options *options,
                          const struct recording_header *header, struct writer **out)
{
    if (!header->events.count)
        return error_new(ERROR_USAGE, "%s would have no events", options->name);
    AUTO(writer) struct writer *writer = calloc(1, sizeof *writer);
    TRY_ALLOC(writer);
    writer->options = *options;
    writer->source.header = header;
    writer->source.attr_size = choose_attr_size(header, options->pipe_format);
    if (all_records_have_times(header))
        TRY(recording_of_events(header, &writer->events));
    if (options->compression_level)
        TRY(start_compressor(writer, options->compression_level));
    if (options->pipe_format) {
        TRY(pipe_header_encode(&writer->source, &writer->pending));
        TRY(write_pending(writer));
    } else {
        TRY(start_file(writer));
    }
    *out = TAKE(writer);
    return NULL;
}

struct error *writer_add_journal(struct writer *writer, struct bytes more)
{
    struct output *out = &writer->plain;
    struct journal_piece piece;
    memcpy(piece.magic, JOURNAL_PIECE_MAGIC, sizeof piece.magic);
    for (size_t done = 0; done < more.size; done += piece.size) {
        piece.offset = writer->journal_size + done;
        piece.size = MIN(more.size - done, JOURNAL_PIECE);
        output_carrier_record(out, &piece, sizeof piece,
                              (struct bytes){more.data + done, piece.size});
    }
    writer->journal_size += more.size;
    return output_flush(out);
}

static struct error *write_segments(struct writer *writer, bool takes_all)
{
    if (writer->failed)
        return error_new(ERROR_SYSTEM, "an earlier write to %s failed", writer->options.name);
    const struct writer_companion *companion = &writer->options.companion;
    if (companion->take_news)
        TRY(writer_add_journal(writer, companion->take_news(companion->context)));
    TRY(make_segments(writer, takes_all));
    return write_pending(writer);
}

struct error *writer_flush(struct writer *writer)
{
    return write_segments(writer, true);
}

struct error *writer_add(struct writer *writer, struct bytes records)
{
    const struct writer_companion *companion = &writer->options.companion;
    if (companion->see)
        companion->see(companion->context, records);
    output_bytes(&writer->plain, records.data, records.size);
    if (writer->plain.size >= WRITE_THRESHOLD || writer->failed)
        return write_segments(writer, false);
    return output_flush(&writer->plain);
}

struct error *writer_encode(const struct writer *writer, struct bytes records,
                            struct output *segments)
{
    return encode_segments(writer, &records, 0, segments);
}

struct error *writer_add_encoded(struct writer *writer, struct bytes segments)
{
    TRY(writer_flush(writer));
    struct error *error =
        writer->options.pipe_format
            ? file_write_all(writer->options.fd, writer->options.name, segments.data, segments.size)
            : write_at(writer, data_end(writer), segments, NULL);
    writer->failed = error != NULL;
    writer->file.data.size += segments.size;
    writer->size += segments.size;
    return error;
}

struct error *writer_end_round(struct writer *writer)
{
    output_record_header(&writer->plain, RECORD_FINISHED_ROUND, 0);
    return output_flush(&writer->plain);
}

/* The final features go after their table, which replaces the old one once they are safe. */
static struct error *write_final_features(struct writer *writer)
{
    if (writer->stored_total)
        writer->source.compression_ratio =
            (uint32_t)((writer->plain_total + writer->stored_total / 2) / writer->stored_total);
    AUTO(output) struct output out = {0};
    struct feature_table table = {0};
    put_features(writer, &out, &table);
    TRY(output_flush(&out));
    uint64_t offset =
        data_end(writer) + MAX(table_bytes(&table).size, table_bytes(&writer->first_features).size);
    for (size_t i = 0; i < table.count; i++)
        table.sections[i].offset += offset;
    TRY(write_at(writer, offset, bytes_of(&out), NULL));
    TRY(write_header(writer, NULL));
    TRY(write_at(writer, data_end(writer), table_bytes(&table), NULL));
    writer->size = offset + out.size;
    return write_header(writer, &table);
}

struct error *writer_finish(struct writer *writer)
{
    if (writer->failed)
        return NULL; /* the failure was reported, and left the file as whole as it can be */
    if (writer->options.pipe_format)
        TRY(pipe_trailer_encode(writer->source.header, &writer->plain));
    /* A data size of 0 is the mark of a recorder that was killed. */
    else if (!writer->file.data.size && !writer->plain.size)
        TRY(writer_end_round(writer));
    TRY(make_segments(writer, true));
    TRY(write_pending(writer));
    if (writer->options.pipe_format)
        return NULL;
    struct error *error = write_final_features(writer);
    if (error)
        fall_back(writer);
    return error;
}

uint64_t writer_size(const struct writer *writer)
{
    return writer->size + (writer->compressor ? 0 : writer->plain.size);
}

void writer_free(struct writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->compressor);
    recording_close(writer->events);
    output_cleanup(&writer->pending);
    output_cleanup(&writer->plain);
    free(writer);
}
