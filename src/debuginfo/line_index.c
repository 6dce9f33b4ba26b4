#include "debuginfo/line_index.h"

#include "base/sort.h"
#include "base/workers.h"
#include "debuginfo/line_table.h"
#include "object/elf_files.h"

/* Empty and repeated sequences may hide the one that holds an address. */
enum { CANDIDATES_MAX = 16, SELF_CONTAINED_VERSION = 5 };

struct indexed_table {
    struct dwarf_unit unit; /* It has only what its line table tells. */
    pthread_mutex_t lock;
    bool is_read;
    struct line_table lines;
    struct arena paths;
};

struct line_index {
    struct dwarf_file file;
    struct arena arena;
    VEC(struct indexed_table) tables;
    VEC(struct keyed) starts; /* Each is where a sequence may start, and its table. */
};

void line_index_close(struct line_index *index)
{
    if (!index)
        return;
    VEC_EACH (table, &index->tables) {
        line_table_cleanup(&table->lines);
        arena_cleanup(&table->paths);
    }
    vec_cleanup(&index->tables);
    vec_cleanup(&index->starts);
    arena_cleanup(&index->arena);
    free(index);
}

/* For three bytes, memmem is several times slower than this, which compilers turn into vector code.
 */
static const uint8_t *find_three(struct cursor in, const uint8_t wanted[3])
{
    enum { STRETCH = 64 };
    for (; cursor_left(&in) >= STRETCH + 2; in.at += STRETCH) {
        uint8_t any = 0;
        for (size_t i = 0; i < STRETCH; i++)
            any |=
                (in.at[i] == wanted[0]) & (in.at[i + 1] == wanted[1]) & (in.at[i + 2] == wanted[2]);
        if (any)
            break;
    }
    return memmem(in.at, cursor_left(&in), wanted, 3);
}

/*
 * Running every program would take as long as inflating .debug_info. So this searches for the bytes
 * of DW_LNE_set_address, and a match that is no instruction is found out when the table is read.
 */
static struct error *add_starts(struct line_index *index, struct cursor in, uint8_t address_size)
{
    const uint8_t instruction[] = {0, address_size + 1, DW_LNE_set_address};
    while (cursor_left(&in)) {
        const uint8_t *found = find_three(in, instruction);
        if (!found)
            break;
        in.at = found + sizeof instruction;
        struct cursor operand = in;
        uint64_t start = dwarf_read_sized(&operand, address_size);
        if (dwarf_is_code(&index->file.sections, start, start + 1))
            TRY_ALLOC(VEC_PUSH(&index->starts, (struct keyed){start, index->tables.count}));
    }
    return NULL;
}

static struct error *list_tables(struct line_index *index, bool *is_enough)
{
    const struct dwarf_sections *sections = &index->file.sections;
    struct cursor section = dwarf_cursor(sections, DEBUG_LINE, 0);
    for (*is_enough = cursor_left(&section); *is_enough && cursor_left(&section);) {
        struct dwarf_unit unit = {.file = &index->file,
                                  .line_table =
                                      sections->of[DEBUG_LINE].size - cursor_left(&section)};
        struct cursor in = dwarf_read_contribution(&section, &unit.format.offset_size);
        unit.format.version = cursor_u16(&in);
        unit.format.address_size = cursor_u8(&in);
        *is_enough = !section.overrun && unit.format.version == SELF_CONTAINED_VERSION &&
                     (unit.format.address_size == 4 || unit.format.address_size == 8);
        if (*is_enough)
            TRY(add_starts(index, in, unit.format.address_size));
        TRY_ALLOC(
            VEC_PUSH(&index->tables, (struct indexed_table){unit, PTHREAD_MUTEX_INITIALIZER}));
    }
    TRY_ALLOC(sort_keyed(index->starts.items, index->starts.count));
    return NULL;
}

struct error *line_index_open(struct elf_object *object, struct line_index **out)
{
    *out = NULL;
    struct elf_image *image = NULL;
    TRY(elf_object_debug_file(object, &image));
    if (!image)
        return NULL;
    AUTO(line_index) struct line_index *index = calloc(1, sizeof *index);
    TRY_ALLOC(index);
    struct error *error =
        dwarf_sections_load(image, "", SECTIONS_OF_LINES, &index->arena, &index->file.sections);
    if (error && error->kind == ERROR_NO_MEMORY)
        return error;
    bool is_enough = false;
    if (!error)
        TRY(list_tables(index, &is_enough));
    error_free(error);
    *out = is_enough ? TAKE(index) : NULL;
    return NULL;
}

static struct error *find_in_table(struct indexed_table *table, uint64_t address,
                                   struct source_frame *out, bool *is_sure)
{
    HOLD(&table->lock);
    if (!table->is_read) {
        line_table_cleanup(&table->lines);
        TRY(line_table_read(&table->lines, &table->unit));
        if (table->lines.folders.count)
            table->lines.unit_folder = table->lines.folders.items[0];
        table->is_read = true;
    }
    struct line_row row;
    *is_sure = !table->lines.damaged;
    if (!*is_sure || !line_table_find(&table->lines, address, &row))
        return NULL;
    out->line = row.line;
    TRY(line_table_path(&table->lines, row.file, &table->paths, &out->file));
    *is_sure = out->file;
    return NULL;
}

struct error *line_index_find(struct line_index *index, uint64_t address, struct source_frame *out,
                              bool *is_sure)
{
    *out = (struct source_frame){0};
    *is_sure = true;
    const struct keyed *starts = index->starts.items;
    size_t next = count_at_or_below(starts, index->starts.count, sizeof *starts, address);
    for (size_t tried = 0; tried < MIN(next, CANDIDATES_MAX) && *is_sure && !out->file; tried++)
        TRY(find_in_table(&index->tables.items[starts[next - 1 - tried].value], address, out,
                          is_sure));
    return NULL;
}
