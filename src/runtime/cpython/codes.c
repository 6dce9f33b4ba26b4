#include "runtime/cpython/codes.h"

#include "base/cursor.h"
#include "base/sort.h"

enum { CODES_SIZE_MAX = 64 << 20, UTF8_SIZE = 2 * TEXT_MAX + 1 };

/* Each item has the offset at which a run of instructions starts, and its line or 0. */
typedef VEC(struct keyed) line_vec;

struct python_code {
    uint32_t id, first_line;
    bool is_internal;
    size_t line_count;
    struct keyed lines[];
};

void python_codes_cleanup(struct python_codes *codes)
{
    TABLE_EACH (slot, &codes->by_digest)
        free(table_slot_pointer(slot));
    table_cleanup(&codes->by_digest);
    *codes = (struct python_codes){0};
}

bool python_codes_trim(struct python_codes *codes)
{
    bool is_large = codes->size > CODES_SIZE_MAX;
    if (is_large)
        python_codes_cleanup(codes);
    return is_large;
}

static void encode_text(const struct text_copy *text, char utf8[UTF8_SIZE])
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    struct cursor in = cursor_over(text->bytes, MIN(text->size, sizeof text->bytes));
    for (;;) {
        uint32_t c = text->width == 1   ? cursor_u8(&in)
                     : text->width == 2 ? cursor_u16(&in)
                                        : cursor_u32(&in);
        if (!c)
            break;
        /* A byte of a path that is not UTF-8 is kept as a lone surrogate. */
        bool is_escaped_byte = c >= 0xdc80 && c <= 0xdcff;
        int more = is_escaped_byte ? 0 : (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);
        *utf8++ = (char)(leads[more] | c >> 6 * more);
        for (; more > 0; more--)
            *utf8++ = (char)(0x80 | (c >> 6 * (more - 1) & 0x3f));
    }
    *utf8 = 0;
}

static int64_t read_line_change(struct cursor *in)
{
    enum { BITS = 6, MORE = 1 << BITS };
    uint64_t value = 0;
    for (unsigned shift = 0, byte = MORE; byte & MORE && shift <= 32; shift += BITS) {
        byte = cursor_u8(in);
        value |= (uint64_t)(byte % MORE) << shift;
    }
    return value & 1 ? -(int64_t)(value >> 1) : (int64_t)(value >> 1);
}

/* One entry of a line table. The next `size` bytes of bytecode are on one line, or on none. */
struct line_entry {
    uint32_t size;
    bool has_line;
    int64_t change_before, change_after;
};

/* See Objects/lnotab_notes.txt and, from 3.11, the description of the locations table. */
static struct line_entry read_line_entry(struct cursor *in, uint32_t minor)
{
    enum { ONE_LINE = 10, NO_COLUMNS = 13, NO_LOCATION = 15, STARTS_ENTRY = 0x80 };
    uint8_t first = cursor_u8(in);
    if (minor < 11) {
        int64_t change = (int64_t)(int8_t)cursor_u8(in);
        if (minor < 10)
            return (struct line_entry){first, true, 0, change};
        return (struct line_entry){first, change != INT8_MIN, change == INT8_MIN ? 0 : change};
    }
    unsigned form = first >> 3 & 15;
    struct line_entry entry = {2 * ((first & 7U) + 1), form != NO_LOCATION};
    if (form >= ONE_LINE && form != NO_LOCATION)
        entry.change_before = form < NO_COLUMNS ? form - ONE_LINE : read_line_change(in);
    while (cursor_left(in) && !(*in->at & STARTS_ENTRY))
        cursor_u8(in);
    return entry;
}

static bool add_line(line_vec *lines, uint64_t offset, int64_t line)
{
    uint64_t value = line > 0 && line <= UINT32_MAX ? (uint64_t)line : 0;
    return (lines->count && VEC_LAST(lines).value == value) ||
           VEC_PUSH(lines, (struct keyed){offset, value});
}

static struct error *decode_lines(const struct code_copy *copy, line_vec *lines)
{
    struct cursor in = cursor_over(copy->lines, copy->lines_size);
    uint64_t offset = 0;
    int64_t line = copy->first_line;
    while (cursor_left(&in)) {
        struct line_entry entry = read_line_entry(&in, copy->minor);
        line += entry.change_before;
        if (entry.size && !in.overrun)
            TRY_ALLOC(add_line(lines, offset, entry.has_line ? line : 0));
        line += entry.change_after;
        offset += entry.size;
    }
    /* Only 3.9's table leaves out its last run. */
    TRY_ALLOC(
        add_line(lines, offset, copy->minor < 10 && copy->lines_size < LINE_TABLE_MAX ? line : 0));
    return NULL;
}

struct error *python_codes_add(struct python_codes *codes, struct runtime_names *names,
                               const struct code_copy *copy)
{
    if (table_get(&codes->by_digest, copy->digest))
        return NULL;
    AUTO(vec) line_vec lines = {0};
    TRY(decode_lines(copy, &lines));
    char name[UTF8_SIZE], file[UTF8_SIZE];
    encode_text(&copy->name, name);
    encode_text(&copy->file, file);
    size_t size = sizeof(struct python_code) + lines.count * sizeof *lines.items;
    AUTO(heap) struct python_code *code = malloc(size);
    TRY_ALLOC(code);
    /* From 3.13, a frame of this description checks what a class's __init__ returns. */
    *code = (struct python_code){.first_line = (uint32_t)MAX(copy->first_line, 0),
                                 .is_internal = !strcmp(name, "__init__") && !strcmp(file, name),
                                 .line_count = lines.count};
    for (size_t i = 0; i < lines.count; i++)
        code->lines[i] = lines.items[i];
    TRY(runtime_names_intern(names, &(struct runtime_function){name, file, file, code->first_line},
                             &code->id));
    TRY_ALLOC(table_put_pointer(&codes->by_digest, copy->digest, code));
    codes->size += size;
    code = NULL;
    return NULL;
}

static struct error *read_late(struct python_codes *codes, struct runtime_names *names,
                               struct walker *walker, const struct walk_frame *frame)
{
    if (!has_code(walker, frame->code, frame->digest))
        return NULL;
    AUTO(heap) struct code_copy *copy = malloc(sizeof *copy);
    TRY_ALLOC(copy);
    if (!copy_code(walker, copy))
        return NULL;
    /* The object may have been freed while it was copied. */
    remote_refresh(walker->memory);
    return has_code(walker, frame->code, frame->digest) ? python_codes_add(codes, names, copy)
                                                        : NULL;
}

struct error *python_codes_name(struct python_codes *codes, struct runtime_names *names,
                                struct walker *walker, const struct walk_frame *frame,
                                uint64_t *address)
{
    if (!table_get(&codes->by_digest, frame->digest))
        TRY(read_late(codes, names, walker, frame));
    const struct python_code *code = table_get_pointer(&codes->by_digest, frame->digest);
    if (!code || code->is_internal) {
        *address = code ? FRAME_INTERNAL : FRAME_UNPROVED;
        return NULL;
    }
    size_t runs = frame->position < 0 ? 0
                                      : count_at_or_below(code->lines, code->line_count,
                                                          sizeof *code->lines, frame->position);
    *address =
        runtime_address(code->id, runs ? (uint32_t)code->lines[runs - 1].value : code->first_line);
    return NULL;
}

struct error *python_codes_name_walk(struct python_codes *codes, struct runtime_names *names,
                                     struct walker *walker, const struct python_walk *walk,
                                     python_frame_vec *out)
{
    TRY_ALLOC(VEC_RESIZE(out, walk->count));
    for (size_t i = 0; i < walk->count; i++) {
        out->items[i].anchor = walk->frames[i].anchor;
        TRY(python_codes_name(codes, names, walker, &walk->frames[i], &out->items[i].address));
    }
    if (!walk->is_whole)
        TRY_ALLOC(VEC_PUSH(out, (struct python_frame){FRAME_UNPROVED}));
    return NULL;
}
