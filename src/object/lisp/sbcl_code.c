/*
 * SBCL's code objects, and the debug information that divides each into its functions, local ones
 * included. SBCL states its version nowhere that can be found, so the layout is told by its shape,
 * and is believed only if it agrees with the object's own table of entry points.
 */
#include "base/cursor.h"
#include "object/decompress.h"
#include "object/lisp/sbcl_objects.h"

#include <ctype.h>

enum { WORD = sizeof(uint64_t), BOXED_WORDS_MIN = 4, ENTRY_COUNT_SHIFT = 5 };
enum { FUNCTIONS_MAX = 16384, FUN_MAP_SIZE_MAX = 4 << 20 };
enum { INFO_NAME, INFO_SOURCE, INFO_LINKED_MAP, INFO_PACKED_MAP_LAST = 4 };
enum { FUN_NAME = 0, FUN_LOCATIONS = 6, FUN_NEXT = 7, HASH_TABLE_PAIRS = 4 };

/* A function's main code and its out-of-line ("elsewhere") code, as offsets into the text. */
struct debug_fun {
    uint64_t name, start, elsewhere;
};

typedef VEC(struct debug_fun) debug_fun_vec;

/* The object ends with its entry points' offsets, their count, and the size of all that. */
struct trailer {
    uint16_t count, size;
};

static bool read_trailer(const struct lisp_heap *heap, uint64_t end, struct trailer *out)
{
    bool is_read = heap->read(heap->context, end - sizeof *out, out, sizeof *out);
    out->count >>= ENTRY_COUNT_SHIFT;
    return is_read && out->size >= sizeof *out + out->count * sizeof(uint32_t);
}

static uint32_t entry_offset(const struct lisp_heap *heap, const struct code_extent *extent,
                             size_t index)
{
    return (uint32_t)lisp_word(heap, extent->end - sizeof(struct trailer) -
                                         (index + 1) * sizeof(uint32_t));
}

static uint64_t debug_info_of(const struct lisp_heap *heap, uint64_t start)
{
    /* This word and that of the fixups changed places. Only this one holds a structure. */
    for (uint64_t index = 2; index < BOXED_WORDS_MIN; index++) {
        uint64_t info = lisp_word(heap, start + index * WORD);
        if (sbcl_widetag(heap, info) == SBCL_INSTANCE)
            return info;
        /* The assembly routines' table may be in a cons. */
        if (!sbcl_widetag(heap, info) &&
            sbcl_widetag(heap, sbcl_word(heap, info, 0)) == SBCL_INSTANCE)
            return sbcl_word(heap, info, 0);
    }
    return 0;
}

static bool extent_at(const struct lisp_heap *heap, uint64_t address, struct code_extent *out)
{
    uint64_t header = lisp_word(heap, address), size = (header >> 32) * WORD;
    uint64_t boxed_size = (uint32_t)lisp_word(heap, address + WORD);
    struct trailer trailer = {0};
    if ((uint8_t)header != SBCL_CODE || boxed_size % WORD || boxed_size / WORD < BOXED_WORDS_MIN ||
        boxed_size >= size || !read_trailer(heap, address + size, &trailer) ||
        trailer.size > size - boxed_size)
        return false;
    /* The first word of the text has the object's serial number. */
    *out = (struct code_extent){address, address + size, address + boxed_size,
                                hash_pair(size, lisp_word(heap, address + boxed_size))};
    if (!trailer.count)
        return debug_info_of(heap, address) != 0;
    uint64_t entry = out->text + entry_offset(heap, out, 0);
    return (uint32_t)lisp_word(heap, entry) == ((entry - address) / WORD << 8 | SBCL_SIMPLE_FUN);
}

/* 2.2.9 links a structure for each function. One integer holds its offsets, as varints. */
static struct error *read_linked_map(const struct lisp_heap *heap, uint64_t fun, debug_fun_vec *out)
{
    for (; sbcl_widetag(heap, fun) == SBCL_INSTANCE && out->count < FUNCTIONS_MAX;
         fun = sbcl_slot(heap, fun, FUN_NEXT)) {
        uint64_t locations = sbcl_slot(heap, fun, FUN_LOCATIONS);
        uint64_t digits = sbcl_widetag(heap, locations) == SBCL_BIGNUM
                              ? sbcl_word(heap, locations, 1)
                              : locations >> 1;
        struct cursor in = cursor_over(&digits, sizeof digits);
        struct debug_fun item = {sbcl_slot(heap, fun, FUN_NAME), cursor_uleb(&in)};
        item.elsewhere = cursor_uleb(&in);
        TRY_ALLOC(VEC_PUSH(out, item));
    }
    return NULL;
}

static void skip_counted_bytes(struct cursor *in)
{
    cursor_take(in, cursor_uleb(in));
}

static void skip_arguments(struct cursor *in)
{
    enum { KEYWORD = 5, PACKAGED, UNINTERNED };
    for (uint64_t left = cursor_uleb(in); left && !in->overrun; left--) {
        uint64_t kind = cursor_uleb(in);
        if (kind >= KEYWORD && kind <= UNINTERNED)
            skip_counted_bytes(in);
        if (kind == PACKAGED)
            skip_counted_bytes(in);
    }
}

/* Steps over all that lies between a packed function's name and its offsets. */
static void skip_packed_details(struct cursor *in, uint8_t options, uint8_t flags)
{
    enum { VARIABLES = 1, BLOCKS = 2, ARGUMENTS = 4, FORM = 8, CLOSURE_SAVE = 16, BSP_SAVE = 32 };
    enum { RETURNS_SHIFT = 5, RETURNS_MASK = 3, RETURNS_LISTED = 1 };
    if (flags & VARIABLES)
        skip_counted_bytes(in);
    if (flags & BLOCKS)
        skip_counted_bytes(in);
    if (flags & FORM)
        cursor_uleb(in);
    if (flags & ARGUMENTS)
        skip_arguments(in);
    uint64_t numbers =
        (options >> RETURNS_SHIFT & RETURNS_MASK) == RETURNS_LISTED ? cursor_uleb(in) : 0;
    for (numbers += !!(flags & CLOSURE_SAVE) + !!(flags & BSP_SAVE); numbers && !in->overrun;
         numbers--)
        cursor_uleb(in);
}

/* A signed vector has the size, as a varint, and then a Zstandard frame. */
static struct error *load_packed_map(const struct lisp_heap *heap, uint64_t map, byte_vec *out)
{
    AUTO(vec) byte_vec stored = {0};
    bool is_compressed = sbcl_widetag(heap, map) == SBCL_SIGNED_BYTES;
    byte_vec *bytes = is_compressed ? &stored : out;
    TRY_ALLOC(VEC_RESIZE(bytes, MIN(sbcl_vector_length(heap, map), FUN_MAP_SIZE_MAX)));
    if (!bytes->count ||
        !heap->read(heap->context, sbcl_word_address(heap, map, 2), bytes->items, bytes->count))
        bytes->count = 0;
    if (!stored.count)
        return NULL;
    struct cursor in = cursor_over(stored.items, stored.count);
    cursor_uleb(&in);
    struct error *error = decompress(COMPRESSION_ZSTD, (struct bytes){in.at, cursor_left(&in)},
                                     FUN_MAP_SIZE_MAX, "debug information", out);
    out->count = error ? 0 : out->count;
    return error_if_fatal(error);
}

/* Later releases pack all functions into bytes. Their names are in the slot after those. */
static struct error *read_packed_map(const struct lisp_heap *heap, uint64_t info, uint64_t slot,
                                     debug_fun_vec *out)
{
    enum { SAME_NAME = 64 };
    AUTO(vec) byte_vec bytes = {0};
    TRY(load_packed_map(heap, sbcl_slot(heap, info, slot), &bytes));
    uint64_t names = sbcl_slot(heap, info, slot + 1);
    bool has_one_name = sbcl_widetag(heap, names) != SBCL_SIMPLE_VECTOR;
    struct debug_fun fun = {sbcl_slot(heap, info, INFO_NAME)};
    struct cursor in = cursor_over(bytes.items, bytes.count);
    while (cursor_left(&in) && out->count < FUNCTIONS_MAX) {
        uint8_t options = cursor_u8(&in), flags = cursor_u8(&in);
        if (!(flags & SAME_NAME)) {
            uint64_t index = cursor_uleb(&in);
            fun.name = has_one_name && !index ? names : sbcl_element(heap, names, index);
        }
        skip_packed_details(&in, options, flags);
        fun.start += cursor_uleb(&in);
        cursor_uleb(&in);
        fun.elsewhere += cursor_uleb(&in);
        TRY_ALLOC(VEC_PUSH(out, fun));
    }
    out->count = in.overrun ? 0 : out->count;
    return NULL;
}

static bool agrees_with_entries(const struct lisp_heap *heap, const struct code_extent *extent,
                                const debug_fun_vec *funs, size_t entry_count)
{
    size_t entry = 0;
    struct debug_fun last = {0};
    VEC_EACH (fun, funs) {
        if (fun->start < last.start || fun->elsewhere < last.elsewhere ||
            fun->start > funs->items[0].elsewhere || fun->elsewhere > extent->end - extent->text)
            return false;
        last = *fun;
        /* Padding may come before an entry point. */
        if (entry < entry_count && entry_offset(heap, extent, entry) - fun->start < LISP_ALIGNMENT)
            entry++;
    }
    return funs->count < FUNCTIONS_MAX && entry == entry_count;
}

static struct error *keep_name(struct lisp_heap *heap, uint64_t name, bool is_packed,
                               const char **text)
{
    AUTO(output) struct output out = {0};
    *text = NULL;
    return sbcl_print_name(heap, name, is_packed, &out) ? lisp_keep_text(heap, &out, text) : NULL;
}

static int compare_functions(const void *a, const void *b)
{
    return COMPARE(((const struct lisp_function *)a)->start,
                   ((const struct lisp_function *)b)->start);
}

/* Extends the last range if it has the same name, as an entry point and its function's body do. */
static struct error *add_range(lisp_function_vec *functions, struct lisp_function range)
{
    if (functions->count && VEC_LAST(functions).end == range.start &&
        !strcmp(VEC_LAST(functions).name, range.name))
        VEC_LAST(functions).end = range.end;
    else if (range.start < range.end)
        TRY_ALLOC(VEC_PUSH(functions, range));
    return NULL;
}

static struct error *add_functions(struct lisp_heap *heap, const struct code_extent *extent,
                                   const debug_fun_vec *funs, bool is_packed,
                                   lisp_function_vec *out)
{
    AUTO(vec) string_vec names = {0};
    TRY_ALLOC(VEC_RESIZE(&names, funs->count));
    for (size_t i = 0; i < funs->count; i++) {
        TRY(keep_name(heap, funs->items[i].name, is_packed, &names.items[i]));
        if (!names.items[i])
            return NULL;
    }
    const struct debug_fun *fun = funs->items;
    uint64_t text = extent->text;
    for (size_t i = 0; i < funs->count; i++) {
        uint64_t end = text + (i + 1 < funs->count ? fun[i + 1].start : fun[0].elsewhere);
        TRY(add_range(out, (struct lisp_function){text + fun[i].start, end, names.items[i]}));
    }
    for (size_t i = 0; i < funs->count; i++) {
        uint64_t end = i + 1 < funs->count ? text + fun[i + 1].elsewhere : extent->end;
        TRY(add_range(out, (struct lisp_function){text + fun[i].elsewhere, end, names.items[i]}));
    }
    return NULL;
}

/* A hash table leads from each routine's name to (first-offset last-offset . index). */
static struct error *add_assembly_routines(struct lisp_heap *heap, const struct code_extent *extent,
                                           uint64_t table, lisp_function_vec *out)
{
    uint64_t pairs = sbcl_slot(heap, table, HASH_TABLE_PAIRS);
    uint64_t length = MIN(sbcl_vector_length(heap, pairs), FUNCTIONS_MAX);
    for (uint64_t i = 2; i + 1 < length; i += 2) {
        uint64_t name = sbcl_element(heap, pairs, i), place = sbcl_element(heap, pairs, i + 1);
        uint64_t first = sbcl_word(heap, place, 0) >> 1;
        uint64_t last = sbcl_word(heap, sbcl_word(heap, place, 1), 0) >> 1;
        AUTO(output) struct output text = {0};
        if (sbcl_widetag(heap, name) != SBCL_SYMBOL || first > last ||
            last >= extent->end - extent->text || !sbcl_print_symbol_name(heap, name, &text))
            continue;
        struct lisp_function routine = {extent->text + first, extent->text + last + 1};
        TRY(lisp_keep_text(heap, &text, &routine.name));
        TRY_ALLOC(VEC_PUSH(out, routine));
    }
    VEC_SORT(out, compare_functions);
    return NULL;
}

/* SBCL's own files have logical names: "SYS:SRC;CODE;SORT.LISP" is src/code/sort.lisp. */
static struct error *keep_file(struct lisp_heap *heap, uint64_t source, const char **file)
{
    static const char host[] = "SYS:";
    AUTO(output) struct output out = {0};
    if (!sbcl_print_string(heap, sbcl_slot(heap, source, 0), &out))
        return NULL;
    bool is_logical = out.size > strlen(host) && !memcmp(out.data, host, strlen(host));
    for (size_t i = 0; is_logical && i < out.size; i++)
        out.data[i] = (char)(out.data[i] == ';' ? '/' : tolower((unsigned char)out.data[i]));
    TRY(lisp_keep_text(heap, &out, file));
    *file += is_logical ? strlen(host) : 0;
    return NULL;
}

static struct error *describe(struct lisp_heap *heap, struct lisp_code *code,
                              lisp_function_vec *out)
{
    uint64_t info = debug_info_of(heap, code->extent.start);
    struct trailer trailer = {0};
    if (!read_trailer(heap, code->extent.end, &trailer))
        return NULL;
    code->is_assembly = !trailer.count;
    if (code->is_assembly)
        return add_assembly_routines(heap, &code->extent, info, out);

    AUTO(vec) debug_fun_vec funs = {0};
    bool is_packed = false;
    for (uint64_t slot = INFO_LINKED_MAP; slot <= INFO_PACKED_MAP_LAST && !funs.count; slot++) {
        uint8_t widetag = sbcl_widetag(heap, sbcl_slot(heap, info, slot));
        is_packed = widetag == SBCL_UNSIGNED_BYTES || widetag == SBCL_SIGNED_BYTES;
        if (is_packed)
            TRY(read_packed_map(heap, info, slot, &funs));
        else if (slot == INFO_LINKED_MAP)
            TRY(read_linked_map(heap, sbcl_slot(heap, info, slot), &funs));
        if (!agrees_with_entries(heap, &code->extent, &funs, trailer.count))
            funs.count = 0;
    }
    if (!funs.count)
        return NULL;
    TRY(keep_file(heap, sbcl_slot(heap, info, INFO_SOURCE), &code->file));
    return add_functions(heap, &code->extent, &funs, is_packed, out);
}

const struct lisp_dialect sbcl_dialect = {SBCL_CODE, extent_at, describe};
