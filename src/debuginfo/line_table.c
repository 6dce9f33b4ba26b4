#include "debuginfo/line_table.h"

#include "base/sort.h"

enum { LAST_OPCODE = 255, ROW_COUNT_BITS = 32, FIELDS_MAX = 16 };

struct program {
    const struct dwarf_unit *unit;
    struct line_table *table;
    struct dwarf_format format;
    uint8_t instruction_size, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* of the standard opcodes, from 1 */

    struct cursor in;
    struct line_row row;
    size_t sequence_start;
};

static struct error *read_old_names(struct line_table *table, const struct dwarf_unit *unit,
                                    struct cursor *in)
{
    /* Number 0 stands for the unit's own folder and file. */
    TRY_ALLOC(VEC_PUSH(&table->folders, ""));
    for (const char *folder; *(folder = cursor_string(in));)
        TRY_ALLOC(VEC_PUSH(&table->folders, folder));
    TRY_ALLOC(VEC_PUSH(&table->files, (struct line_file){unit->name}));
    for (const char *name; *(name = cursor_string(in));) {
        struct line_file file = {name, cursor_uleb(in)};
        TRY_ALLOC(VEC_PUSH(&table->files, file));
        cursor_uleb(in); /* its time */
        cursor_uleb(in); /* its size */
    }
    return NULL;
}

/* DWARF 5 describes the fields of an entry, and then lists the entries. */
static struct error *read_names(struct program *program, struct cursor *in, bool of_folders)
{
    struct line_table *table = program->table;
    unsigned field_count = cursor_u8(in);
    struct cursor fields = *in;
    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(in);
    uint64_t count = cursor_uleb(in);
    if (count > cursor_left(in) || field_count > FIELDS_MAX)
        cursor_take(in, UINT64_MAX);
    for (; count && !in->overrun; count--) {
        struct line_file entry = {0};
        struct cursor field = fields;
        for (unsigned i = 0; i < field_count; i++) {
            uint64_t content = cursor_uleb(&field);
            struct form_value value = form_read(in, &program->format, cursor_uleb(&field));
            if (content == DW_LNCT_path)
                entry.name = dwarf_string(program->unit, value);
            else if (content == DW_LNCT_directory_index)
                entry.folder = value.number;
        }
        TRY_ALLOC(of_folders ? VEC_PUSH(&table->folders, entry.name)
                             : VEC_PUSH(&table->files, entry));
    }
    return NULL;
}

static struct error *read_header(struct program *program)
{
    const struct dwarf_unit *unit = program->unit;
    struct dwarf_format *format = &program->format;
    struct cursor section = dwarf_cursor(&unit->file->sections, DEBUG_LINE, unit->line_table);
    program->in = dwarf_read_contribution(&section, &format->offset_size);
    TRY(dwarf_file_count_read(unit->file, cursor_left(&program->in)));
    format->version = cursor_u16(&program->in);
    format->address_size = unit->format.address_size;
    if (format->version >= 5)
        cursor_take(&program->in, 2); /* the sizes of an address and of a segment selector */
    struct cursor in =
        cursor_slice(&program->in, dwarf_read_sized(&program->in, format->offset_size));
    program->instruction_size = cursor_u8(&in);
    if (format->version >= 4)
        cursor_u8(&in); /* operations in an instruction: 1 except on VLIW machines */
    cursor_u8(&in);     /* whether rows start as statements */
    program->line_base = (int8_t)cursor_u8(&in);
    program->line_range = cursor_u8(&in);
    program->opcode_base = cursor_u8(&in);
    program->operand_counts = cursor_take(&in, (uint64_t)program->opcode_base - 1);
    if (format->version >= 5) {
        TRY(read_names(program, &in, true));
        TRY(read_names(program, &in, false));
    } else {
        TRY(read_old_names(program->table, unit, &in));
    }
    program->table->damaged = in.overrun || format->version < 2 || format->version > 5;
    return NULL;
}

static bool add_row(struct program *program)
{
    struct line_table *table = program->table;
    /* Of the rows at one address, the last is the one whose code lies there. */
    if (table->rows.count > program->sequence_start &&
        VEC_LAST(&table->rows).address == program->row.address)
        table->rows.count--;
    return VEC_PUSH(&table->rows, program->row);
}

static void begin_sequence(struct program *program)
{
    program->row = (struct line_row){.file = 1, .line = 1};
    program->sequence_start = program->table->rows.count;
}

static bool end_sequence(struct program *program)
{
    struct line_table *table = program->table;
    uint64_t first = program->sequence_start, count = table->rows.count - first;
    struct address_range range = {.start = count ? table->rows.items[first].address : UINT64_MAX,
                                  .end = program->row.address,
                                  .value = first << ROW_COUNT_BITS | count};
    bool is_kept = dwarf_is_code(&program->unit->file->sections, range.start, range.end) &&
                   table->rows.count <= UINT32_MAX;
    if (!is_kept)
        table->rows.count = first;
    begin_sequence(program);
    return !is_kept || VEC_PUSH(&table->sequences, range);
}

/* Like the next two, false when memory runs out. */
static bool run_extended(struct program *program)
{
    struct cursor operands = cursor_slice(&program->in, cursor_uleb(&program->in));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_end_sequence)
        return end_sequence(program);
    if (opcode == DW_LNE_set_address)
        program->row.address = dwarf_read_sized(&operands, cursor_left(&operands));
    if (opcode != DW_LNE_define_file)
        return true;
    struct line_file file = {cursor_string(&operands)};
    file.folder = cursor_uleb(&operands);
    return VEC_PUSH(&program->table->files, file);
}

static void advance(struct program *program, uint64_t instructions)
{
    program->row.address += instructions * program->instruction_size;
}

static bool run_special(struct program *program, unsigned opcode)
{
    unsigned adjusted = opcode - program->opcode_base;
    advance(program, adjusted / program->line_range);
    program->row.line += (uint32_t)program->line_base + adjusted % program->line_range;
    return add_row(program);
}

static bool run_standard(struct program *program, unsigned opcode)
{
    struct cursor *in = &program->in;
    switch (opcode) {
    case 0:
        return run_extended(program);
    case DW_LNS_copy:
        return add_row(program);
    case DW_LNS_advance_pc:
        advance(program, cursor_uleb(in));
        break;
    case DW_LNS_const_add_pc:
        advance(program, (LAST_OPCODE - program->opcode_base) / program->line_range);
        break;
    case DW_LNS_fixed_advance_pc:
        program->row.address += cursor_u16(in);
        break;
    case DW_LNS_advance_line:
        program->row.line += (uint32_t)cursor_sleb(in);
        break;
    case DW_LNS_set_file:
        program->row.file = (uint32_t)cursor_uleb(in);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_uleb(in);
    }
    return true;
}

struct error *line_table_read(struct line_table *table, const struct dwarf_unit *unit)
{
    table->unit_folder = unit->folder;
    if (unit->line_table == NO_LINE_TABLE)
        return NULL;
    struct program program = {unit, table};
    TRY(read_header(&program));
    if (table->damaged || !program.line_range) {
        table->damaged = true;
        return NULL;
    }
    begin_sequence(&program);
    while (cursor_left(&program.in)) {
        uint8_t opcode = cursor_u8(&program.in);
        TRY_ALLOC(opcode >= program.opcode_base ? run_special(&program, opcode)
                                                : run_standard(&program, opcode));
    }
    table->damaged = program.in.overrun;
    ranges_sort(&table->sequences);
    return NULL;
}

void line_table_cleanup(struct line_table *table)
{
    vec_cleanup(&table->folders);
    vec_cleanup(&table->files);
    vec_cleanup(&table->rows);
    vec_cleanup(&table->sequences);
    *table = (struct line_table){0};
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    const struct address_range *sequence = ranges_find(&table->sequences, address);
    if (!sequence)
        return NULL;
    const struct line_row *rows = &table->rows.items[sequence->value >> ROW_COUNT_BITS];
    size_t i = count_at_or_below(rows, (uint32_t)sequence->value, sizeof *rows, address);
    return i ? &rows[i - 1] : NULL;
}

static const char *joined(struct arena *arena, const char *folder, const char *path)
{
    if (!path || *path == '/' || !folder || !*folder)
        return path;
    return arena_printf(arena, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                        path);
}

struct error *line_table_path(struct line_table *table, uint64_t file, struct arena *arena,
                              const char **path)
{
    struct line_file *entry = file < table->files.count ? &table->files.items[file] : NULL;
    if (entry && entry->name && !entry->path) {
        const char *folder =
            entry->folder < table->folders.count ? table->folders.items[entry->folder] : NULL;
        /* In DWARF 5, folder 0 repeats the unit's, which may be relative. */
        bool is_unit_folder = !entry->folder && folder && *folder;
        entry->path = joined(arena, is_unit_folder ? NULL : table->unit_folder,
                             joined(arena, folder, entry->name));
        TRY_ALLOC(entry->path);
    }
    *path = entry ? entry->path : NULL;
    return NULL;
}
