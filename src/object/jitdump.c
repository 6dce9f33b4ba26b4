/* jit-PID.dump, as the kernel's tools/perf/Documentation/jitdump-specification.txt defines it. */
#include "base/cursor.h"
#include "base/table.h"
#include "object/jit.h"

#include <inttypes.h>

enum {
    JITDUMP_MAGIC = 0x4a695444,
    FILE_HEADER_SIZE = 40,
    RECORD_HEADER_SIZE = 16,
    SMALLEST_LINE_SIZE = 17,
    LARGEST_PADDING = 8,
    FLAG_ARCH_TIMESTAMP = 1,
    INJECTED_CODE_OFFSET = 0x40,
};

enum record_type { CODE_LOAD, CODE_MOVE, CODE_DEBUG_INFO, CODE_CLOSE, CODE_UNWINDING_INFO };

struct dump_reader {
    struct arena *arena;
    jit_entry_vec *entries;
    /* Records that wait for the load that they describe: the next one, or that at their address. */
    struct cursor unwinding;
    VEC(struct cursor) lines;
    struct table lines_by_address; /* 1 + the place in `lines` */
    /* 1 + the place of the newest entry at a start, and with a code index too. Only for moves. */
    struct table by_start, by_start_and_index;
    size_t indexed;
};

static void dump_reader_cleanup(struct dump_reader *reader)
{
    vec_cleanup(&reader->lines);
    table_cleanup(&reader->lines_by_address);
    table_cleanup(&reader->by_start);
    table_cleanup(&reader->by_start_and_index);
}

static struct error *copy_bytes(struct arena *arena, struct cursor in, struct bytes *out)
{
    out->size = cursor_left(&in);
    TRY_ALLOC(out->data = arena_copy(arena, in.at, out->size));
    return NULL;
}

/* V8 and LLVM add the size of an ELF header to each address, to suit the files of perf inject. */
static void remove_injection_offset(struct jit_line *lines, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (lines[i].offset < INJECTED_CODE_OFFSET)
            return;
    for (size_t i = 0; i < count; i++)
        lines[i].offset -= INJECTED_CODE_OFFSET;
}

static struct jit_line read_position(struct cursor *in, uint64_t start)
{
    struct jit_line line = {.offset = cursor_u64(in) - start};
    line.line = cursor_u32(in);
    cursor_u32(in); /* the discriminator */
    return line;
}

/* `*whole` is false if the lines do not fill the record. */
static struct error *read_line_table(struct arena *arena, struct cursor in, uint64_t start,
                                     struct jit_line *lines, size_t count, bool *whole)
{
    const char *file = "";
    for (size_t i = 0; i < count; i++) {
        lines[i] = read_position(&in, start);
        const char *name = cursor_string(&in);
        /* A lone 0xff stands for the name before. */
        if (strcmp(name, "\xff") != 0 && strcmp(name, file) != 0)
            TRY_ALLOC(file = arena_string(arena, name));
        lines[i].file = file;
    }
    *whole = !in.overrun && cursor_left(&in) <= LARGEST_PADDING;
    return NULL;
}

/* The `length` bytes before ":LINE:COLUMN" in a name such as "JS:*f /a.js:1:13", or NULL. */
static const char *script_in_name(const char *name, size_t length)
{
    const char *end = strrchr(name, ':');
    end = end ? memrchr(name, ':', (size_t)(end - name)) : NULL;
    return end && (size_t)(end - name) > length && *(end - length - 1) == ' ' ? end - length : NULL;
}

/*
 * Node 20 writes file names from freed memory, with NULs in them. They keep their length, and the
 * function's name has the file too.
 */
static struct error *mend_line_table(struct arena *arena, struct cursor in,
                                     const struct jit_entry *entry, struct jit_line *lines,
                                     size_t count, bool *whole)
{
    for (size_t padding = 0; !*whole && padding <= MIN(LARGEST_PADDING, cursor_left(&in));
         padding++) {
        size_t size = cursor_left(&in) - padding;
        size_t length = size / count - SMALLEST_LINE_SIZE;
        const char *file = size % count ? NULL : script_in_name(entry->name, length);
        if (!file)
            continue;
        TRY_ALLOC(file = arena_text(arena, file, length));
        *whole = true;
        for (size_t i = 0; i < count; i++) {
            lines[i] = read_position(&in, entry->start);
            lines[i].file = file;
            cursor_take(&in, length + 1);
        }
    }
    return NULL;
}

static struct error *hold_lines(struct dump_reader *reader, struct cursor in)
{
    uint64_t address = cursor_u64(&in);
    TRY_ALLOC(VEC_PUSH(&reader->lines, in) &&
              table_put(&reader->lines_by_address, address, reader->lines.count));
    return NULL;
}

static struct error *read_lines(struct dump_reader *reader, const struct jit_entry *entry,
                                struct jit_code *code)
{
    uint64_t held = table_get(&reader->lines_by_address, entry->start);
    if (!held)
        return NULL;
    table_remove(&reader->lines_by_address, entry->start);
    struct cursor in = reader->lines.items[held - 1];
    uint64_t count = cursor_u64(&in);
    if (!count || count > cursor_left(&in) / SMALLEST_LINE_SIZE)
        return NULL;
    struct jit_line *lines = arena_array(reader->arena, count, sizeof *lines);
    TRY_ALLOC(code->lines = lines);
    bool whole = false;
    TRY(read_line_table(reader->arena, in, entry->start, lines, count, &whole));
    TRY(mend_line_table(reader->arena, in, entry, lines, count, &whole));
    for (size_t i = 0; whole && i < count; i++)
        if (lines[i].offset <= entry->size + INJECTED_CODE_OFFSET)
            lines[code->line_count++] = lines[i];
    remove_injection_offset(lines, code->line_count);
    return NULL;
}

static struct error *read_unwinding(struct dump_reader *reader, struct jit_code *code)
{
    struct cursor in = reader->unwinding;
    uint64_t size = cursor_u64(&in);
    uint64_t header_size = cursor_u64(&in);
    cursor_u64(&in); /* how much of it is mapped */
    struct cursor data = cursor_slice(&in, size);
    if (in.overrun || header_size > size)
        return NULL;
    code->eh_frame_header_size = header_size;
    return copy_bytes(reader->arena, data, &code->unwind_info);
}

static void skip_process_and_vma(struct cursor *in)
{
    cursor_take(in, 2 * sizeof(uint32_t) + sizeof(uint64_t));
}

static bool is_range(uint64_t start, uint64_t size)
{
    return size && size <= UINT64_MAX - start;
}

static struct error *read_load(struct dump_reader *reader, struct cursor in, uint64_t time)
{
    skip_process_and_vma(&in);
    struct jit_entry entry = {.start = cursor_u64(&in), .since = time};
    entry.size = cursor_u64(&in);
    uint64_t index = cursor_u64(&in);
    const char *name = cursor_string(&in);
    if (in.overrun || !is_range(entry.start, entry.size))
        return NULL;
    struct jit_code *code = ARENA_NEW(reader->arena, struct jit_code);
    TRY_ALLOC(entry.code = code);
    code->index = index;
    TRY_ALLOC(entry.name = arena_string(reader->arena, name));
    TRY(copy_bytes(reader->arena, cursor_slice(&in, entry.size), &code->code));
    TRY(read_lines(reader, &entry, code));
    TRY(read_unwinding(reader, code));
    TRY_ALLOC(VEC_PUSH(reader->entries, entry));
    return NULL;
}

static struct error *index_entries(struct dump_reader *reader)
{
    while (reader->indexed < reader->entries->count) {
        const struct jit_entry *entry = &reader->entries->items[reader->indexed++];
        TRY_ALLOC(table_put(&reader->by_start, entry->start, reader->indexed));
        if (entry->code)
            TRY_ALLOC(table_put(&reader->by_start_and_index,
                                hash_pair(entry->start, entry->code->index), reader->indexed));
    }
    return NULL;
}

static struct error *read_move(struct dump_reader *reader, struct cursor in, uint64_t time)
{
    skip_process_and_vma(&in);
    uint64_t from = cursor_u64(&in);
    uint64_t to = cursor_u64(&in);
    uint64_t size = cursor_u64(&in);
    uint64_t index = cursor_u64(&in);
    if (in.overrun || !is_range(from, size) || !is_range(to, size))
        return NULL;
    TRY(index_entries(reader));
    /* Other code may already lie there. If the index matches nothing, the address decides. */
    uint64_t occupant = table_get(&reader->by_start, from);
    uint64_t found = table_get(&reader->by_start_and_index, hash_pair(from, index)) ?: occupant;
    jit_entry_vec *entries = reader->entries;
    struct jit_entry old = found ? entries->items[found - 1] : (struct jit_entry){0};
    if (found == occupant)
        TRY_ALLOC(VEC_PUSH(entries, (struct jit_entry){from, size, time}));
    TRY_ALLOC(VEC_PUSH(entries, (struct jit_entry){to, size, time, old.name, old.code}));
    return NULL;
}

/* Leaves `in` at the first record. */
static struct error *read_file_header(struct cursor *in, const char *name,
                                      struct jitdump_header *header)
{
    uint32_t magic = cursor_u32(in);
    /* The writer uses its own byte order, and the magic is the only sign of it. */
    in->swapped = magic == __builtin_bswap32(JITDUMP_MAGIC);
    if (magic != JITDUMP_MAGIC && !in->swapped)
        return error_new(ERROR_FORMAT, "%s is not a jitdump file", name);
    cursor_u32(in); /* the version */
    uint32_t size = cursor_u32(in);
    header->elf_machine = cursor_u32(in);
    cursor_u32(in); /* padding */
    header->pid = cursor_u32(in);
    header->time = cursor_u64(in);
    header->arch_timestamps = cursor_u64(in) & FLAG_ARCH_TIMESTAMP;
    if (size < FILE_HEADER_SIZE || !cursor_take(in, size - FILE_HEADER_SIZE))
        return error_new(ERROR_FORMAT, "%s: a jitdump header cannot have %" PRIu32 " bytes", name,
                         size);
    return NULL;
}

struct error *jitdump_parse(struct bytes file, const char *name, uint64_t *position,
                            struct jitdump_header *header, struct arena *arena,
                            jit_entry_vec *entries)
{
    if (file.size < FILE_HEADER_SIZE)
        return NULL; /* it may only just have been created */
    struct cursor in = cursor_over(file.data, file.size);
    TRY(read_file_header(&in, name, header));
    uint64_t first_record = file.size - cursor_left(&in);
    *position = MAX(*position, first_record);
    cursor_take(&in, *position - first_record);

    AUTO(dump_reader)
    struct dump_reader reader = {arena, entries, cursor_over(NULL, 0)};
    for (;;) {
        uint32_t type = cursor_u32(&in);
        uint64_t size = cursor_u32(&in);
        uint64_t time = cursor_u64(&in);
        struct cursor body = cursor_slice(&in, size - RECORD_HEADER_SIZE);
        if (in.overrun)
            return NULL;
        if (type == CODE_DEBUG_INFO) {
            TRY(hold_lines(&reader, body));
        } else if (type == CODE_UNWINDING_INFO) {
            reader.unwinding = body;
        } else if (type == CODE_MOVE) {
            TRY(read_move(&reader, body, time));
        } else if (type == CODE_LOAD) {
            TRY(read_load(&reader, body, time));
            reader.unwinding = cursor_over(NULL, 0);
        }
        /* Only after these, so that records that still wait for their load are read again. */
        if (type == CODE_LOAD || type == CODE_MOVE)
            *position = file.size - cursor_left(&in);
    }
}
