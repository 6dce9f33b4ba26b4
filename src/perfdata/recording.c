#include "perfdata/checksum.h"
#include "perfdata/format.h"
#include "perfdata/reading/decompress.h"
#include "perfdata/reading/off_cpu_samples.h"
#include "perfdata/reading/reader.h"

#include <sys/mman.h>
#include <zstd.h>

/* Each part has a compressed stream of its own. */
static void start_part(struct recording *recording, size_t index)
{
    struct pass *pass = &recording->pass;
    decompressor_free(TAKE(pass->decompressor));
    pass->part = index;
    pass->position = recording->parts.items[index].start;
    pass->end = recording->parts.items[index].end;
    pass->ended = false;
    pass->is_at_garbage = recording->rebuilds_header;
    pass->expects_segment = recording->has_checksums;
}

static void start_pass(struct recording *recording)
{
    recording->pass.blocks = recording->pass.samples = recording->pass.skipped = 0;
    start_part(recording, 0);
}

static bool ends_leading_records(struct bytes records)
{
    RECORDS_EACH (record, records)
        if (record->type < RECORD_HEADER_ATTR || record->type == RECORD_FINISHED_ROUND ||
            record->type == RECORD_FINISHED_INIT)
            return true;
    return false;
}

static struct error *verify_leading_records(struct recording *recording)
{
    struct bytes start = {recording->opening.items,
                          MIN(recording->catalog.checked_size, recording->pass.position)};
    if (!start.size)
        return NULL;
    if (recording->seekable) {
        TRY_ALLOC(VEC_RESERVE(&recording->scratch, start.size));
        start.data = recording->scratch.items;
        TRY(source_read_at(recording, 0, recording->scratch.items, start.size, &start.size));
    }
    if (checksum_of(start) != recording->catalog.checksum)
        return error_new(ERROR_FORMAT, "%s has a damaged header, so its samples cannot be decoded",
                         recording->name);
    return NULL;
}

static struct error *read_leading_records(struct recording *recording)
{
    AUTO(block) struct block block = {0};
    while (!recording->pass.ended && !ends_leading_records(block.records)) {
        TRY(block_read(recording, &block));
        if (recording->seekable)
            continue;
        if (recording->leading.count > LIMIT_HEADER_BYTES)
            return error_new(ERROR_LIMIT, "%s starts with over %d MiB of header records, the limit",
                             recording->name, LIMIT_HEADER_BYTES >> 20);
        TRY_ALLOC(VEC_APPEND(&recording->leading, block.records.data, block.records.size));
    }
    if (!recording->catalog.first)
        return error_new(ERROR_FORMAT, "%s describes no event, so nothing can be recovered",
                         recording->name);
    TRY(verify_leading_records(recording));
    if (recording->seekable)
        start_pass(recording);
    return damage_from_error(recording, catalog_settle(&recording->catalog));
}

static struct error *read_head(struct recording *recording, const struct recording_options *options)
{
    recording->notes = options->notes;
    recording->strict = options->strict;
    recording->repairing = options->repairing;
    const char *name = !options->path ? "the recording" : options->path;
    TRY_ALLOC(recording->name = arena_string(&recording->catalog.arena,
                                             strcmp(name, "-") != 0 ? name : "standard input"));
    recording->is_opening = true;
    TRY(source_open(recording, options));
    start_pass(recording);
    return recording->catalog.header.storage.pipe_format ? read_leading_records(recording) : NULL;
}

/* A chain may come any time after its sample, so nothing in a pipe is whole until its end. */
static struct error *reopen_from_copy(struct recording_options options, struct recording **pipe)
{
    note(options.notes, NOTE_INFO, "%s has deferred call chains, so it is read to its end first.",
         (*pipe)->name);
    TRY(source_spool(*pipe));
    struct recording *fresh = calloc(1, sizeof *fresh);
    TRY_ALLOC(fresh);
    AUTO(recording) struct recording *copied = *pipe;
    *pipe = fresh;
    fresh->is_spooled = true;
    options.use_fd = true;
    options.fd = copied->parts.items[0].fd;
    return read_head(fresh, &options);
}

/* Takes `cause`, which is why the header could not be read, and returns it if this fails too. */
static struct error *reopen_without_header(const struct recording_options *options,
                                           struct recording **damaged, struct error *cause)
{
    if (!options->repairing || cause->kind != ERROR_FORMAT || !(*damaged)->seekable)
        return cause;
    AUTO(recording) struct recording *fresh = calloc(1, sizeof *fresh);
    if (!fresh)
        return cause;
    fresh->rebuilds_header = true;
    struct recording_options again = *options;
    again.use_fd = true;
    again.fd = (*damaged)->parts.items[0].fd;
    struct error *error = read_head(fresh, &again);
    if (error) {
        error_free(error);
        return cause;
    }
    error_free(cause);
    recording_close(*damaged);
    *damaged = TAKE(fresh);
    return NULL;
}

struct error *recording_open(const struct recording_options *options, struct recording **out)
{
    AUTO(recording) struct recording *recording = calloc(1, sizeof *recording);
    TRY_ALLOC(recording);
    struct error *error = read_head(recording, options);
    if (error)
        TRY(reopen_without_header(options, &recording, error));
    if (*recording->damage && recording->strict)
        return damage_report(recording);
    if (recording->catalog.defers_chains && !options->as_stored) {
        if (!recording->seekable)
            TRY(reopen_from_copy(*options, &recording));
        recording->joins_chains = true;
    }
    recording->converts_waits = !options->as_stored && off_cpu_adopt_events(&recording->catalog);
    /* Every block will be a copy, and nothing would release the mapping behind it. */
    if (recording->joins_chains || recording->converts_waits)
        file_view_cleanup(&recording->mapped);
    recording->is_opening = false;
    vec_cleanup(&recording->opening);
    *out = TAKE(recording);
    return NULL;
}

struct error *recording_of_events(const struct recording_header *header, struct recording **out)
{
    AUTO(recording) struct recording *recording = calloc(1, sizeof *recording);
    TRY_ALLOC(recording);
    recording->name = "the recording";
    recording->pass.ended = true;
    VEC_EACH (item, &header->events) {
        const struct event *event = *item;
        TRY(catalog_add_event(&recording->catalog, cursor_over(&event->attr, sizeof event->attr),
                              cursor_over(event->ids, event->id_count * sizeof *event->ids)));
    }
    *out = TAKE(recording);
    return NULL;
}

void recording_close(struct recording *recording)
{
    if (!recording)
        return;
    VEC_EACH (part, &recording->parts)
        close(part->fd);
    vec_cleanup(&recording->parts);
    file_view_cleanup(&recording->mapped);
    decompressor_free(recording->pass.decompressor);
    read_ahead_cleanup(&recording->ahead);
    loaded_segments_free(recording->loaded);
    vec_cleanup(&recording->unread);
    vec_cleanup(&recording->leading);
    vec_cleanup(&recording->opening);
    vec_cleanup(&recording->scratch);
    deferred_chains_cleanup(&recording->deferred);
    catalog_cleanup(&recording->catalog);
    free(recording);
}

void block_cleanup(struct block *block)
{
    vec_cleanup(&block->buffer);
    vec_cleanup(&block->sample_runs);
    vec_cleanup(&block->stored);
    vec_cleanup(&block->frame);
    ZSTD_freeDCtx(TAKE(block->decompressor));
}

static struct error *next_stored_block(struct recording *recording, struct block *block)
{
    block->records = (struct bytes){0};
    block->sample_runs.count = 0;
    if (recording->leading.count) {
        vec_cleanup(&block->buffer);
        block->buffer = recording->leading;
        recording->leading = (byte_vec){0};
        block->records = (struct bytes){block->buffer.items, block->buffer.count};
        block->place = (struct block_place){
            PIPE_HEADER_SIZE, recording->pass.position - PIPE_HEADER_SIZE, block->records.size};
    }
    struct pass *pass = &recording->pass;
    while (!block->records.size && (!pass->ended || pass->part + 1 < recording->parts.count)) {
        if (pass->ended)
            start_part(recording, pass->part + 1);
        TRY(block_read(recording, block));
    }
    block->follows_damage = pass->has_lost_side_band;
    pass->has_lost_side_band = false;
    return NULL;
}

static struct error *visit_stored_blocks(struct recording *recording,
                                         struct error *(*visit)(struct recording *, struct bytes))
{
    AUTO(block) struct block block = {0};
    do {
        TRY(next_stored_block(recording, &block));
        TRY(visit(recording, block.records));
    } while (block.records.size);
    start_pass(recording);
    return NULL;
}

static struct error *learn_chains(struct recording *recording)
{
    TRY(visit_stored_blocks(recording, deferred_find_missing));
    if (recording->deferred.missing.count)
        TRY(visit_stored_blocks(recording, deferred_keep_distant));
    deferred_settle(recording);
    recording->knows_chains = true;
    return NULL;
}

struct error *block_convert(const struct recording *recording, struct block *block)
{
    if (recording->joins_chains || recording->converts_waits)
        block->sample_runs.count = 0;
    if (recording->converts_waits)
        TRY(off_cpu_convert(&recording->catalog, block));
    return recording->joins_chains ? deferred_join(recording, block) : NULL;
}

struct error *recording_next_block(struct recording *recording, struct block *block)
{
    if (recording->joins_chains && !recording->knows_chains)
        TRY(learn_chains(recording));
    TRY(next_stored_block(recording, block));
    if (!block->records.size)
        return damage_report(recording);
    return block_convert(recording, block);
}

struct error *recording_skim_block(struct recording *recording, struct block *block)
{
    recording->pass.takes_summaries = recording->seekable && !recording->strict &&
                                      !recording->joins_chains && !recording->converts_waits;
    struct error *error = recording_next_block(recording, block);
    recording->pass.takes_summaries = false;
    return error;
}

struct error *recording_read_whole_header(struct recording *recording)
{
    AUTO(block) struct block block = {0};
    for (bool has_more = recording->catalog.header.storage.pipe_format; has_more;
         has_more = block.records.size)
        TRY(recording_skim_block(recording, &block));
    return NULL;
}

void recording_set_workers(struct recording *recording, unsigned workers)
{
    recording->ahead.workers = workers;
}

struct error *recording_rewind(struct recording *recording)
{
    if (!recording->seekable)
        return error_new(ERROR_UNSUPPORTED, "%s is a pipe, and cannot be read twice",
                         recording->name);
    /* What the last pass mapped would count as memory, beside all that the next one builds. */
    if (recording->mapped.size > recording->map_window)
        madvise((void *)recording->mapped.data, recording->mapped.size, MADV_DONTNEED);
    start_pass(recording);
    return NULL;
}

const char *recording_name(const struct recording *recording)
{
    return recording->name;
}

const struct recording_header *recording_header(const struct recording *recording)
{
    return &recording->catalog.header;
}

bool recording_can_rewind(const struct recording *recording)
{
    return recording->seekable;
}

bool recording_can_reread(const struct recording *recording)
{
    return recording->seekable && !recording->compressed;
}

bool recording_converts_waits(const struct recording *recording)
{
    return recording->converts_waits;
}

uint64_t recording_data_end(const struct recording *recording)
{
    return recording->seekable ? VEC_LAST(&recording->parts).end : 0;
}
