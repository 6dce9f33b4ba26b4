/* The bytes of the evidence section and of the journal, as docs/evidence.md lays them out. */
#include "base/cursor.h"
#include "machine/evidence/evidence.h"

#include <zstd.h>

#define MAGIC "LOCUSEVD"
#define DECODED_LIMIT (UINT64_C(1) << 30)

enum { MAGIC_SIZE = sizeof MAGIC - 1, VERSION = 1, COMPRESSION_LEVEL = 1 };
enum item {
    ITEM_RECORDER = 1,
    ITEM_KERNEL,
    ITEM_FILE,
    ITEM_JIT,
    ITEM_MAPS_ENTRY,
    ITEM_PROGRESS,
    ITEM_MORE_OF_FILE,
    ITEM_MORE_OF_JIT,
};
enum { SEGMENT_EXECUTABLE = 1, SEGMENT_WRITABLE = 2 };

static void put_string(struct output *out, const char *string)
{
    output_string(out, string ? string : "");
    output_char(out, 0);
}

static void put_bytes(struct output *out, const void *data, size_t size)
{
    output_uleb(out, size);
    output_bytes(out, data, size);
}

#define PUT_NUMBERS(out, ...)                                                                      \
    do {                                                                                           \
        const uint64_t numbers_[] = {__VA_ARGS__};                                                 \
        for (size_t i_ = 0; i_ < COUNT_OF(numbers_); i_++)                                         \
            output_uleb(out, numbers_[i_]);                                                        \
    } while (0)

static void put_symbols(struct output *out, const symbol_vec *symbols)
{
    output_uleb(out, symbols->count);
    uint64_t previous = 0;
    VEC_EACH (symbol, symbols) {
        PUT_NUMBERS(out, symbol->start - previous, symbol->size, symbol->source);
        put_string(out, symbol->name);
        previous = symbol->start;
    }
}

static void put_key(struct output *out, struct file_key key)
{
    put_string(out, key.path);
    PUT_NUMBERS(out, key.major, key.minor, key.inode, key.generation);
}

static void put_file_names(struct output *out, const struct file_evidence *file)
{
    output_uleb(out, file->segments.count);
    VEC_EACH (segment, &file->segments)
        PUT_NUMBERS(
            out, segment->offset, segment->address, segment->file_size, segment->memory_size,
            segment->executable * SEGMENT_EXECUTABLE + segment->writable * SEGMENT_WRITABLE);
    put_symbols(out, &file->symbols);
    output_uleb(out, file->annotations.count);
    VEC_EACH (annotation, &file->annotations) {
        PUT_NUMBERS(out, annotation->address, annotation->kind);
        put_string(out, annotation->text);
    }
}

static void put_file(struct output *out, const struct file_evidence *file)
{
    put_key(out, file->key);
    PUT_NUMBERS(out, file->since, file->state, file->size, file->modified);
    put_bytes(out, file->build_id.bytes, file->build_id.size);
    put_bytes(out, file->image.data, file->image.size);
    put_file_names(out, file);
    if (file->member.size) {
        PUT_NUMBERS(out, file->member.offset, file->member.size);
        put_string(out, file->member.name);
    }
}

static void put_entries(struct output *out, const jit_entry_vec *entries, size_t first)
{
    output_uleb(out, entries->count - first);
    for (size_t i = first; i < entries->count; i++) {
        const struct jit_entry *entry = &entries->items[i];
        PUT_NUMBERS(out, entry->start, entry->size, entry->since, entry->name != NULL);
        put_string(out, entry->name);
    }
    for (size_t i = first; i < entries->count; i++)
        PUT_NUMBERS(out, entries->items[i].margin_before, entries->items[i].margin_after);
}

static void put_jit(struct output *out, const struct jit_evidence *jit)
{
    PUT_NUMBERS(out, (uint32_t)jit->pid, jit->alive_at, jit->source);
    put_entries(out, &jit->entries, 0);
}

static void put_maps_entry(struct output *out, const struct maps_entry *entry)
{
    const struct mmap_record *mmap = &entry->mmap;
    put_key(out, file_key_of(mmap));
    PUT_NUMBERS(out, (uint32_t)mmap->pid, mmap->start, mmap->size, mmap->offset, mmap->prot,
                mmap->flags, entry->absent_at, entry->read_from, entry->read_until, entry->is_copy);
}

/* Moves what `item` holds to `out`, behind its tag and size. */
static void end_item(struct output *out, enum item tag, struct output *item)
{
    output_uleb(out, tag);
    put_bytes(out, item->data, item->size);
    item->size = 0;
}

static struct error *put_items(const struct evidence *evidence, struct output *out)
{
    AUTO(output) struct output item = {0};
    output_uleb(&item, evidence->ended_at);
    end_item(out, ITEM_RECORDER, &item);
    output_uleb(&item, evidence->kernel_reason);
    put_symbols(&item, &evidence->kernel_symbols);
    end_item(out, ITEM_KERNEL, &item);
    VEC_EACH (file, &evidence->files) {
        put_file(&item, *file);
        end_item(out, ITEM_FILE, &item);
    }
    VEC_EACH (jit, &evidence->jits) {
        put_jit(&item, *jit);
        end_item(out, ITEM_JIT, &item);
    }
    VEC_EACH (entry, &evidence->maps_entries) {
        if (!entry->needed)
            continue;
        put_maps_entry(&item, entry);
        end_item(out, ITEM_MAPS_ENTRY, &item);
    }
    TRY(output_flush(&item));
    return output_flush(out);
}

static void context_cleanup(ZSTD_CCtx **context)
{
    ZSTD_freeCCtx(*context);
}

static struct error *compress(const struct output *items, byte_vec *section)
{
    if (items->size > DECODED_LIMIT)
        return error_new(ERROR_LIMIT, "the names come to %zu bytes, over the limit", items->size);
    section->count = 0;
    TRY_ALLOC(VEC_APPEND(section, MAGIC, MAGIC_SIZE) && VEC_PUSH(section, VERSION));
    size_t bound = ZSTD_compressBound(items->size);
    AUTO(context) ZSTD_CCtx *context = ZSTD_createCCtx();
    TRY_ALLOC(context && VEC_RESERVE(section, section->count + bound));
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size =
        ZSTD_compress2(context, section->items + section->count, bound, items->data, items->size);
    if (ZSTD_isError(size))
        return error_new(ERROR_SYSTEM, "cannot compress the names: %s", ZSTD_getErrorName(size));
    section->count += size;
    return NULL;
}

struct error *evidence_encode(const struct evidence *evidence, byte_vec *section)
{
    AUTO(output) struct output items = {0};
    TRY(put_items(evidence, &items));
    return compress(&items, section);
}

static void take_files(struct evidence *evidence, size_t *mark, struct output *out,
                       struct output *item)
{
    for (size_t i = 0; i < evidence->files.count; i++) {
        struct file_evidence *file = evidence->files.items[i];
        if (i >= *mark) {
            put_file(item, file);
            end_item(out, ITEM_FILE, item);
        } else if (file->segments.count || file->symbols.count || file->annotations.count) {
            output_uleb(item, i);
            put_bytes(item, file->build_id.bytes, file->segments.count ? file->build_id.size : 0);
            put_file_names(item, file);
            end_item(out, ITEM_MORE_OF_FILE, item);
        }
        file->segments.count = file->symbols.count = file->annotations.count = 0;
    }
    *mark = evidence->files.count;
}

struct error *evidence_put_new_entries(struct evidence *evidence, struct journal_marks *marks,
                                       struct output *items)
{
    AUTO(output) struct output item = {0};
    VEC_EACH (listed, &evidence->jits) {
        struct jit_evidence *jit = *listed;
        if (!jit->journal_place) {
            jit->journal_place = ++marks->jits;
            put_jit(&item, jit);
            end_item(items, ITEM_JIT, &item);
        } else if (jit->journaled < jit->entries.count) {
            output_uleb(&item, jit->journal_place - 1);
            put_entries(&item, &jit->entries, jit->journaled);
            end_item(items, ITEM_MORE_OF_JIT, &item);
        }
        jit->journaled = jit->entries.count;
    }
    return output_flush(&item);
}

static void take_maps_entries(struct evidence *evidence, struct output *out, struct output *item)
{
    VEC_EACH (entry, &evidence->maps_entries) {
        if (!entry->needed)
            continue;
        entry->needed = false;
        put_maps_entry(item, entry);
        end_item(out, ITEM_MAPS_ENTRY, item);
    }
}

struct error *evidence_take_increment(struct evidence *evidence, struct journal_marks *marks,
                                      bool must, struct output *items, byte_vec *increment)
{
    AUTO(output) struct output item = {0};
    increment->count = 0;
    take_files(evidence, &marks->files, items, &item);
    take_maps_entries(evidence, items, &item);
    if (items->size || evidence->kernel_symbols.count || must) {
        output_uleb(&item, evidence->kernel_reason);
        put_symbols(&item, &evidence->kernel_symbols);
        end_item(items, ITEM_KERNEL, &item);
        evidence->kernel_symbols.count = 0;
        output_uleb(&item, evidence->known_until);
        end_item(items, ITEM_PROGRESS, &item);
    }
    arena_cleanup(&evidence->increment_arena);
    TRY(output_flush(&item));
    TRY(output_flush(items));
    return items->size ? compress(items, increment) : NULL;
}

static struct bytes get_bytes(struct cursor *in)
{
    struct cursor slice = cursor_slice(in, cursor_uleb(in));
    return (struct bytes){slice.at, cursor_left(&slice)};
}

/* A value that is out of range marks the input as damaged. */
static unsigned get_below(struct cursor *in, unsigned limit)
{
    uint64_t value = cursor_uleb(in);
    in->overrun |= value >= limit;
    return value < limit ? (unsigned)value : 0;
}

/* Reads a count, then repeats the statement that many times or until the input ends. */
#define REPEAT_COUNTED(in) for (uint64_t left_ = cursor_uleb(in); left_ && !(in)->overrun; left_--)

static bool get_symbols(struct cursor *in, symbol_vec *symbols)
{
    struct symbol symbol = {0};
    REPEAT_COUNTED (in) {
        symbol.start += cursor_uleb(in);
        symbol.size = cursor_uleb(in);
        symbol.source = get_below(in, SOURCE_COUNT);
        symbol.name = cursor_string(in);
        if (symbol.source == SOURCE_UNWIND_ENTRY)
            symbol.name = NULL;
        if (!VEC_PUSH(symbols, symbol))
            return false;
    }
    return true;
}

static struct file_key get_key(struct cursor *in)
{
    struct file_key key = {.path = cursor_string(in)};
    key.major = (uint32_t)cursor_uleb(in);
    key.minor = (uint32_t)cursor_uleb(in);
    key.inode = cursor_uleb(in);
    key.generation = cursor_uleb(in);
    return key;
}

static struct segment get_segment(struct cursor *in)
{
    struct segment segment = {.offset = cursor_uleb(in)};
    segment.address = cursor_uleb(in);
    segment.file_size = cursor_uleb(in);
    segment.memory_size = cursor_uleb(in);
    uint64_t flags = cursor_uleb(in);
    segment.executable = flags & SEGMENT_EXECUTABLE;
    segment.writable = flags & SEGMENT_WRITABLE;
    return segment;
}

static struct annotation get_annotation(struct cursor *in)
{
    struct annotation annotation = {.address = cursor_uleb(in)};
    annotation.kind = (uint32_t)cursor_uleb(in);
    annotation.text = cursor_string(in);
    return annotation;
}

static struct error *get_file_names(struct cursor *in, struct file_evidence *file)
{
    REPEAT_COUNTED (in)
        TRY_ALLOC(VEC_PUSH(&file->segments, get_segment(in)));
    TRY_ALLOC(get_symbols(in, &file->symbols));
    REPEAT_COUNTED (in)
        TRY_ALLOC(VEC_PUSH(&file->annotations, get_annotation(in)));
    return NULL;
}

static struct error *get_file(struct cursor *in, struct evidence *evidence)
{
    struct file_key key = get_key(in);
    struct file_evidence *file = evidence_add_file(evidence, &key, cursor_uleb(in));
    TRY_ALLOC(file);
    file->state = get_below(in, FILE_STATE_COUNT);
    file->size = cursor_uleb(in);
    file->modified = cursor_uleb(in);
    struct bytes build_id = get_bytes(in);
    file->build_id = build_id_from(build_id.data, build_id.size);
    file->image = get_bytes(in);
    TRY(get_file_names(in, file));
    if (cursor_left(in)) {
        file->member.offset = cursor_uleb(in);
        file->member.size = cursor_uleb(in);
        file->member.name = cursor_string(in);
    }
    return NULL;
}

static struct error *get_more_of_file(struct cursor *in, struct evidence *evidence)
{
    unsigned index = get_below(in, (unsigned)evidence->files.count);
    if (in->overrun)
        return NULL;
    struct file_evidence *file = evidence->files.items[index];
    struct bytes build_id = get_bytes(in);
    if (build_id.size)
        file->build_id = build_id_from(build_id.data, build_id.size);
    return get_file_names(in, file);
}

static struct error *get_entries(struct cursor *in, struct jit_evidence *jit)
{
    size_t first = jit->entries.count;
    REPEAT_COUNTED (in) {
        struct jit_entry entry = {.start = cursor_uleb(in)};
        entry.size = cursor_uleb(in);
        entry.since = cursor_uleb(in);
        bool named = cursor_uleb(in);
        const char *name = cursor_string(in);
        entry.name = named ? name : NULL;
        TRY_ALLOC(VEC_PUSH(&jit->entries, entry));
    }
    for (size_t i = first; i < jit->entries.count && cursor_left(in); i++) {
        jit->entries.items[i].margin_before = cursor_uleb(in);
        jit->entries.items[i].margin_after = cursor_uleb(in);
    }
    return NULL;
}

static struct error *get_jit(struct cursor *in, struct evidence *evidence)
{
    int32_t pid = (int32_t)cursor_uleb(in);
    uint64_t alive_at = cursor_uleb(in);
    struct jit_evidence *jit =
        evidence_add_jit(evidence, pid, alive_at, get_below(in, SOURCE_COUNT));
    TRY_ALLOC(jit);
    return get_entries(in, jit);
}

static struct error *get_more_of_jit(struct cursor *in, struct evidence *evidence)
{
    unsigned index = get_below(in, (unsigned)evidence->jits.count);
    return in->overrun ? NULL : get_entries(in, evidence->jits.items[index]);
}

static struct maps_entry get_maps_entry(struct cursor *in)
{
    struct file_key key = get_key(in);
    struct maps_entry entry = {.mmap = {.path = key.path,
                                        .major = key.major,
                                        .minor = key.minor,
                                        .inode = key.inode,
                                        .generation = key.generation},
                               .needed = true};
    entry.mmap.pid = entry.mmap.tid = (int32_t)cursor_uleb(in);
    entry.mmap.start = cursor_uleb(in);
    entry.mmap.size = cursor_uleb(in);
    entry.mmap.offset = cursor_uleb(in);
    entry.mmap.prot = (uint32_t)cursor_uleb(in);
    entry.mmap.flags = (uint32_t)cursor_uleb(in);
    entry.absent_at = cursor_uleb(in);
    entry.read_from = cursor_uleb(in);
    entry.read_until = cursor_uleb(in);
    entry.is_copy = cursor_uleb(in);
    return entry;
}

static struct error *get_item(uint64_t tag, struct cursor *in, struct evidence *evidence)
{
    switch (tag) {
    case ITEM_RECORDER:
        evidence->ended_at = cursor_uleb(in);
        return NULL;
    case ITEM_KERNEL:
        evidence->kernel_reason = get_below(in, REASON_COUNT);
        TRY_ALLOC(get_symbols(in, &evidence->kernel_symbols));
        return NULL;
    case ITEM_FILE:
        return get_file(in, evidence);
    case ITEM_JIT:
        return get_jit(in, evidence);
    case ITEM_MAPS_ENTRY:
        TRY_ALLOC(VEC_PUSH(&evidence->maps_entries, get_maps_entry(in)));
        return NULL;
    case ITEM_PROGRESS:
        evidence->known_until = cursor_uleb(in);
        return NULL;
    case ITEM_MORE_OF_FILE:
        return get_more_of_file(in, evidence);
    case ITEM_MORE_OF_JIT:
        return get_more_of_jit(in, evidence);
    default: /* from a later release */
        return NULL;
    }
}

/* Takes one section from `in`, and appends its items. */
static struct error *decompress(struct cursor *in, byte_vec *out)
{
    const uint8_t *magic = cursor_take(in, MAGIC_SIZE);
    if (!magic || memcmp(magic, MAGIC, MAGIC_SIZE) != 0)
        return error_new(ERROR_FORMAT, "it does not begin with " MAGIC);
    unsigned version = cursor_u8(in);
    if (version != VERSION)
        return error_new(ERROR_UNSUPPORTED, "it has version %u, which needs a newer locus",
                         version);
    uint64_t size = ZSTD_getFrameContentSize(in->at, cursor_left(in));
    /* Whatever carries the section may have padded it. */
    size_t frame_size = ZSTD_findFrameCompressedSize(in->at, cursor_left(in));
    if (size > DECODED_LIMIT - out->count || ZSTD_isError(frame_size))
        return error_new(ERROR_FORMAT, "it is cut short, or holds more than the limit of 1 GiB");
    TRY_ALLOC(VEC_RESERVE(out, out->count + size + 1));
    size_t got =
        ZSTD_decompress(out->items + out->count, size, cursor_take(in, frame_size), frame_size);
    if (ZSTD_isError(got))
        return error_new(ERROR_FORMAT, "%s", ZSTD_getErrorName(got));
    out->count += got;
    return NULL;
}

static struct error *get_items(struct evidence *evidence)
{
    struct cursor in = cursor_over(evidence->decoded.items, evidence->decoded.count);
    while (cursor_left(&in)) {
        uint64_t tag = cursor_uleb(&in);
        struct cursor item = cursor_slice(&in, cursor_uleb(&in));
        TRY(get_item(tag, &item, evidence));
        if (item.overrun)
            return error_new(ERROR_FORMAT, "an item of kind %u is damaged", (unsigned)tag);
    }
    return NULL;
}

struct error *evidence_decode(struct bytes section, struct evidence *evidence)
{
    struct cursor in = cursor_over(section.data, section.size);
    TRY(decompress(&in, &evidence->decoded));
    return get_items(evidence);
}

struct error *evidence_decode_journal(struct bytes journal, struct evidence *evidence)
{
    struct cursor in = cursor_over(journal.data, journal.size);
    struct error *error = NULL;
    while (!error && cursor_left(&in))
        error = decompress(&in, &evidence->decoded);
    if (error && error->kind != ERROR_FORMAT)
        return error;
    error_free(error);
    evidence->is_partial = true;
    TRY(get_items(evidence));
    symbols_sort(&evidence->kernel_symbols);
    VEC_EACH (file, &evidence->files)
        file_evidence_sort(*file);
    return NULL;
}
