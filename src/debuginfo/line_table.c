#include "debuginfo/line_table.h"

#include "base/sort.h"

enum { LAST_OPCODE = 255, MARK_COUNT_BITS = 32, ROWS_BETWEEN_MARKS = 16, FIELDS_MAX = 16 };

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
static struct error *read_names(struct line_table *table, const struct dwarf_unit *unit,
                                const struct dwarf_format *format, struct cursor *in,
                                bool of_folders)
{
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
            struct form_value value = form_read(in, format, cursor_uleb(&field));
            if (content == DW_LNCT_path)
                entry.name = dwarf_string(unit, value);
            else if (content == DW_LNCT_directory_index)
                entry.folder = value.number;
        }
        TRY_ALLOC(of_folders ? VEC_PUSH(&table->folders, entry.name)
                             : VEC_PUSH(&table->files, entry));
    }
    return NULL;
}

static struct error *read_header(struct line_table *table, const struct dwarf_unit *unit)
{
    struct line_program *program = &table->program;
    struct dwarf_format format = unit->format;
    struct cursor section = dwarf_cursor(&unit->file->sections, DEBUG_LINE, unit->line_table);
    program->code = dwarf_read_contribution(&section, &format.offset_size);
    TRY(dwarf_file_count_read(unit->file, cursor_left(&program->code)));
    format.version = cursor_u16(&program->code);
    if (format.version >= 5)
        cursor_take(&program->code, 2); /* the sizes of an address and of a segment selector */
    struct cursor in =
        cursor_slice(&program->code, dwarf_read_sized(&program->code, format.offset_size));
    program->instruction_size = cursor_u8(&in);
    if (format.version >= 4)
        cursor_u8(&in); /* operations in an instruction: 1 except on VLIW machines */
    cursor_u8(&in);     /* whether rows start as statements */
    program->line_base = (int8_t)cursor_u8(&in);
    program->line_range = cursor_u8(&in);
    program->opcode_base = cursor_u8(&in);
    program->operand_counts = cursor_take(&in, (uint64_t)program->opcode_base - 1);
    if (format.version >= 5) {
        TRY(read_names(table, unit, &format, &in, true));
        TRY(read_names(table, unit, &format, &in, false));
    } else {
        TRY(read_old_names(table, unit, &in));
    }
    table->damaged = in.overrun || !program->line_range || format.version < 2 || format.version > 5;
    return NULL;
}

enum stop { AT_ROW, AT_END_OF_SEQUENCE, AT_NEW_FILE, AT_END, GOING };

/* The state machine. */
struct run {
    struct cursor in;
    struct line_row row;
    struct cursor operands; /* at AT_NEW_FILE */
};

static const struct line_row first_row = {.file = 1, .line = 1};

static enum stop run_extended(struct run *run)
{
    run->operands = cursor_slice(&run->in, cursor_uleb(&run->in));
    uint8_t opcode = cursor_u8(&run->operands);
    if (opcode == DW_LNE_set_address)
        run->row.address = dwarf_read_sized(&run->operands, cursor_left(&run->operands));
    if (opcode == DW_LNE_end_sequence)
        return AT_END_OF_SEQUENCE;
    return opcode == DW_LNE_define_file ? AT_NEW_FILE : GOING;
}

__attribute__((always_inline)) static inline enum stop
run_opcode(const struct line_program *program, struct run *run)
{
    struct cursor *in = &run->in;
    struct line_row *row = &run->row;
    uint8_t opcode = cursor_u8(in), range = MAX(program->line_range, 1);
    if (opcode >= program->opcode_base) {
        uint8_t special = opcode - program->opcode_base;
        row->address += special / range * program->instruction_size;
        row->line += (uint32_t)program->line_base + special % range;
        return AT_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(run);
    case DW_LNS_copy:
        return AT_ROW;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(in) * program->instruction_size;
        break;
    case DW_LNS_const_add_pc:
        row->address += (LAST_OPCODE - program->opcode_base) / range * program->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(in);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(in);
        break;
    case DW_LNS_negate_stmt:
        break;
    case DW_LNS_set_column:
        cursor_uleb(in);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)cursor_uleb(in);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_uleb(in);
    }
    return GOING;
}

static inline enum stop run_to_stop(const struct line_program *program, struct run *run)
{
    enum stop stop = GOING;
    while (stop == GOING)
        stop = cursor_left(&run->in) ? run_opcode(program, run) : AT_END;
    return stop;
}

static struct error *read_sequence(struct line_table *table, const struct dwarf_unit *unit,
                                   struct run *run)
{
    uint64_t first = table->marks.count, rows = 0;
    enum stop stop = GOING;
    run->row = first_row;
    while ((stop = run_to_stop(&table->program, run)) == AT_ROW || stop == AT_NEW_FILE) {
        table->uses_first_file |= !run->row.file;
        if (stop == AT_NEW_FILE) {
            struct line_file file = {cursor_string(&run->operands)};
            file.folder = cursor_uleb(&run->operands);
            TRY_ALLOC(VEC_PUSH(&table->files, file));
        } else if (rows++ % ROWS_BETWEEN_MARKS == 0) {
            TRY_ALLOC(VEC_PUSH(&table->marks, (struct line_mark){run->row, run->in.at}));
        }
    }
    struct address_range range = {.start =
                                      rows ? table->marks.items[first].row.address : UINT64_MAX,
                                  .end = run->row.address,
                                  .value = first << MARK_COUNT_BITS | (table->marks.count - first)};
    if (stop == AT_END_OF_SEQUENCE && table->marks.count <= UINT32_MAX &&
        dwarf_is_code(&unit->file->sections, range.start, range.end))
        TRY_ALLOC(VEC_PUSH(&table->sequences, range));
    else
        table->marks.count = first;
    return NULL;
}

/*
 * In DWARF 5, gcc lists the unit's file twice, as number 0 and as the number that it uses. BOLT
 * drops the second entry but keeps the numbers. Only if there is no other file is its place known.
 */
static struct error *mend_files_after_bolt(struct line_table *table, const struct dwarf_unit *unit)
{
    if (!unit->file->sections.is_from_bolt || unit->format.version < 5 || table->uses_first_file ||
        !table->files.count || !table->files.items[0].name)
        return NULL;
    struct line_file own = table->files.items[0];
    for (size_t i = 1; i < table->files.count; i++) {
        const char *name = table->files.items[i].name;
        if (name && !strcmp(basename(name), basename(own.name)))
            return NULL;
    }
    table->has_lost_files = table->files.count > 1;
    if (table->has_lost_files)
        table->files.count = 0;
    else
        TRY_ALLOC(VEC_PUSH(&table->files, own));
    return NULL;
}

struct error *line_table_read(struct line_table *table, const struct dwarf_unit *unit)
{
    table->unit_folder = unit->folder;
    if (unit->line_table == NO_LINE_TABLE)
        return NULL;
    TRY(read_header(table, unit));
    if (table->damaged)
        return NULL;
    struct run run = {table->program.code};
    while (cursor_left(&run.in))
        TRY(read_sequence(table, unit, &run));
    table->damaged = run.in.overrun;
    ranges_sort(&table->sequences);
    return mend_files_after_bolt(table, unit);
}

void line_table_cleanup(struct line_table *table)
{
    vec_cleanup(&table->folders);
    vec_cleanup(&table->files);
    vec_cleanup(&table->marks);
    vec_cleanup(&table->sequences);
    *table = (struct line_table){0};
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *out)
{
    const struct address_range *sequence = ranges_find(&table->sequences, address);
    if (!sequence)
        return false;
    const struct line_mark *marks = &table->marks.items[sequence->value >> MARK_COUNT_BITS];
    size_t i = count_at_or_below(marks, (uint32_t)sequence->value, sizeof *marks, address);
    if (!i)
        return false;
    /* Of the rows at one address, the last is the one whose code lies there. */
    struct run run = {table->program.code, marks[i - 1].row};
    run.in.at = marks[i - 1].next;
    for (enum stop stop = AT_ROW;
         (stop == AT_ROW || stop == AT_NEW_FILE) && run.row.address <= address;
         stop = run_to_stop(&table->program, &run))
        if (stop == AT_ROW)
            *out = run.row;
    return true;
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
