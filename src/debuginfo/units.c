#include "debuginfo/units.h"

#include "base/sort.h"

#include <stdatomic.h>

enum { DWARF_OLDEST = 2, DWARF_NEWEST = 5, ABBREVIATION_ATTRIBUTES_MAX = 256 };

struct abbreviation {
    uint64_t code;
    const uint8_t *attributes; /* pairs of name and form, in .debug_abbrev */
    uint32_t tag;
    int16_t size; /* of all its values, or FORM_SIZE_VARIES */
    bool has_children;
};

struct abbreviations {
    VEC(struct abbreviation) by_code;
};

struct abbreviations_slot {
    _Atomic(struct abbreviations *) table; /* read on first need */
    size_t users;
};

struct error *dwarf_file_count_read(const struct dwarf_file *file, size_t size)
{
    uint64_t total = 0;
    for (unsigned i = 0; i < SECTIONS_OF_SOURCE.end; i++)
        total += file->sections.of[i].size;
    if ((((struct dwarf_file *)file)->bytes_read += size) / DWARF_REREADS_MAX > total)
        return error_new(ERROR_LIMIT, "its entries lead to the same bytes more than %d times over",
                         DWARF_REREADS_MAX);
    return NULL;
}

/* False at the end of the table. Without a format, the size is left at 0. */
static bool read_abbreviation(struct cursor *in, const struct dwarf_format *format,
                              struct abbreviation *out)
{
    *out = (struct abbreviation){.code = cursor_uleb(in)};
    if (!out->code)
        return false;
    out->tag = (uint32_t)cursor_uleb(in);
    out->has_children = cursor_u8(in);
    out->attributes = in->at;
    for (unsigned count = 0; count < ABBREVIATION_ATTRIBUTES_MAX; count++) {
        uint64_t name = cursor_uleb(in), form = cursor_uleb(in);
        if (!name && !form)
            return out->tag && !in->overrun;
        if (form == DW_FORM_implicit_const)
            cursor_sleb(in);
        if (!format)
            continue;
        int size = form_size(format, form);
        bool varies = size == FORM_SIZE_VARIES || out->size == FORM_SIZE_VARIES;
        out->size = (int16_t)(varies ? FORM_SIZE_VARIES : out->size + size);
    }
    return false;
}

static struct cursor abbreviations_cursor(const struct dwarf_unit *unit)
{
    return dwarf_cursor(&unit->file->sections, DEBUG_ABBREV, unit->abbreviations_offset);
}

static void abbreviations_free(struct abbreviations *table)
{
    if (table)
        vec_cleanup(&table->by_code);
    free(table);
}
DEFINE_CLEANUP(abbreviations, abbreviations_free)

static int compare_codes(const void *a, const void *b)
{
    return COMPARE(((const struct abbreviation *)a)->code, ((const struct abbreviation *)b)->code);
}

static struct error *unit_abbreviations(const struct dwarf_unit *unit,
                                        const struct abbreviations **out)
{
    _Atomic(struct abbreviations *) *kept = &unit->abbreviations->table;
    if ((*out = atomic_load(kept)))
        return NULL;
    AUTO(abbreviations) struct abbreviations *table = calloc(1, sizeof *table);
    TRY_ALLOC(table);
    struct cursor in = abbreviations_cursor(unit);
    const uint8_t *start = in.at;
    bool in_order = true;
    for (struct abbreviation next; read_abbreviation(&in, &unit->format, &next);) {
        TRY_ALLOC(VEC_PUSH(&table->by_code, next));
        in_order &= next.code == table->by_code.count;
    }
    TRY(dwarf_file_count_read(unit->file, (size_t)(in.at - start)));
    if (!in_order)
        VEC_SORT(&table->by_code, compare_codes);
    /* Another thread may have read the same table meanwhile. */
    struct abbreviations *first = NULL;
    *out = atomic_compare_exchange_strong(kept, &first, table) ? TAKE(table) : first;
    return NULL;
}

static const struct abbreviation *find_abbreviation(const struct abbreviations *table,
                                                    uint64_t code)
{
    const struct abbreviation *items = table->by_code.items;
    size_t count = table->by_code.count;
    if (LIKELY(code - 1 < count && items[code - 1].code == code))
        return &items[code - 1];
    size_t i = count_at_or_below(items, count, sizeof *items, code);
    return i && items[i - 1].code == code ? &items[i - 1] : NULL;
}

static enum entry_attribute attribute_slot(uint64_t name)
{
    /* clang-format off */
    switch (name) {
    case DW_AT_name: return ENTRY_NAME;
    case DW_AT_linkage_name: case DW_AT_MIPS_linkage_name: return ENTRY_LINKAGE_NAME;
    case DW_AT_abstract_origin: case DW_AT_specification: return ENTRY_ORIGIN;
    case DW_AT_low_pc: return ENTRY_LOW_PC;
    case DW_AT_high_pc: return ENTRY_HIGH_PC;
    case DW_AT_ranges: return ENTRY_RANGES;
    case DW_AT_call_file: return ENTRY_CALL_FILE;
    case DW_AT_call_line: return ENTRY_CALL_LINE;
    case DW_AT_stmt_list: return ENTRY_LINE_TABLE;
    case DW_AT_comp_dir: return ENTRY_FOLDER;
    case DW_AT_dwo_name: case DW_AT_GNU_dwo_name: return ENTRY_SPLIT_NAME;
    case DW_AT_GNU_dwo_id: return ENTRY_SPLIT_ID;
    case DW_AT_addr_base: case DW_AT_GNU_addr_base: return ENTRY_ADDRESSES_BASE;
    case DW_AT_GNU_ranges_base: return ENTRY_RANGES_BASE;
    case DW_AT_rnglists_base: return ENTRY_RANGE_LISTS_BASE;
    case DW_AT_str_offsets_base: return ENTRY_STRING_OFFSETS_BASE;
    case DW_AT_sibling: return ENTRY_SIBLING;
    default: return ENTRY_OTHER;
    }
    /* clang-format on */
}

/* Steps over a DIE's values, and keeps them unless `values` is NULL. */
static void read_values(const struct dwarf_unit *unit, const struct abbreviation *abbreviation,
                        struct cursor *in, struct form_value *values)
{
    struct cursor attributes = dwarf_cursor(&unit->file->sections, DEBUG_ABBREV, 0);
    attributes.at = abbreviation->attributes;
    for (;;) {
        uint64_t name = cursor_uleb(&attributes), form = cursor_uleb(&attributes);
        if (!name && !form)
            return;
        struct form_value value = form_read(in, &unit->format, form);
        if (form == DW_FORM_implicit_const)
            value.number = (uint64_t)cursor_sleb(&attributes);
        if (values)
            values[attribute_slot(name)] = value;
    }
}

static struct cursor unit_cursor(const struct dwarf_unit *unit, uint64_t offset)
{
    struct cursor in = dwarf_cursor(&unit->file->sections, DEBUG_INFO, offset);
    return cursor_slice(&in, unit->end - offset);
}

struct error *entry_reader_open(const struct dwarf_unit *unit, uint64_t offset,
                                struct entry_reader *out)
{
    *out = (struct entry_reader){.unit = unit, .in = unit_cursor(unit, offset)};
    return unit_abbreviations(unit, &out->abbreviations);
}

bool entry_reader_next(struct entry_reader *reader, struct dwarf_entry *out)
{
    struct cursor *in = &reader->in;
    if (!cursor_left(in))
        return false;
    out->offset = reader->unit->end - cursor_left(in);
    out->tag = 0;
    out->has_children = false;
    uint64_t code = cursor_uleb(in);
    if (!code)
        return true;
    const struct abbreviation *abbreviation = find_abbreviation(reader->abbreviations, code);
    if (!abbreviation) {
        cursor_take(in, UINT64_MAX);
        return false;
    }
    out->tag = abbreviation->tag;
    out->has_children = abbreviation->has_children;
    if (out->tag == DW_TAG_subprogram || out->tag == DW_TAG_inlined_subroutine ||
        dwarf_entry_has_members(out)) {
        memset(out->values, 0, sizeof out->values);
        read_values(reader->unit, abbreviation, in, out->values);
    } else if (abbreviation->size != FORM_SIZE_VARIES) {
        cursor_take(in, (uint64_t)abbreviation->size);
    } else {
        read_values(reader->unit, abbreviation, in, NULL);
    }
    return !in->overrun;
}

bool entry_reader_skip_children(struct entry_reader *reader, const struct dwarf_entry *entry)
{
    uint64_t here = reader->unit->end - cursor_left(&reader->in), sibling = 0;
    return dwarf_follow(reader->unit, entry->values[ENTRY_SIBLING], &sibling) == reader->unit &&
           sibling > here && cursor_take(&reader->in, sibling - here);
}

/* Steps over one unit. False if its header cannot be understood. */
static bool read_header(struct cursor *section, struct dwarf_unit *unit)
{
    size_t size = unit->file->sections.of[DEBUG_INFO].size;
    struct dwarf_format *format = &unit->format;
    unit->offset = size - cursor_left(section);
    struct cursor in = dwarf_read_contribution(section, &format->offset_size);
    unit->end = size - cursor_left(section);
    format->version = cursor_u16(&in);
    if (format->version < DWARF_NEWEST) {
        unit->abbreviations_offset = dwarf_read_sized(&in, format->offset_size);
        format->address_size = cursor_u8(&in);
    } else {
        uint8_t type = cursor_u8(&in);
        format->address_size = cursor_u8(&in);
        unit->abbreviations_offset = dwarf_read_sized(&in, format->offset_size);
        if (type == DW_UT_skeleton || type == DW_UT_split_compile)
            unit->split_id = cursor_u64(&in);
        else if (type == DW_UT_type || type == DW_UT_split_type)
            cursor_take(&in, sizeof(uint64_t) + format->offset_size);
    }
    unit->root = unit->end - cursor_left(&in);
    return !in.overrun && format->version >= DWARF_OLDEST && format->version <= DWARF_NEWEST &&
           (format->address_size == sizeof(uint32_t) || format->address_size == sizeof(uint64_t));
}

/* The sizes in a table depend on the format of its unit, so that is part of the key. */
static struct error *share_abbreviations(struct dwarf_file *file, struct dwarf_unit *unit)
{
    const struct dwarf_format *format = &unit->format;
    uint64_t key = MIN(unit->abbreviations_offset, file->sections.of[DEBUG_ABBREV].size) << 3 |
                   (format->version == 2) << 2 | (format->address_size == sizeof(uint64_t)) << 1 |
                   (format->offset_size == sizeof(uint64_t));
    if (!(unit->abbreviations = table_get_pointer(&file->abbreviations, key))) {
        AUTO(heap) struct abbreviations_slot *slot = calloc(1, sizeof *slot);
        TRY_ALLOC(slot && table_put_pointer(&file->abbreviations, key, slot));
        unit->abbreviations = TAKE(slot);
    }
    unit->abbreviations->users++;
    return NULL;
}

/* Most units are never needed again, so a table of abbreviations is kept only if it is shared. */
static struct error *find_root_abbreviation(const struct dwarf_unit *unit, uint64_t code,
                                            struct abbreviation *out)
{
    if (unit->abbreviations->users > 1) {
        const struct abbreviations *table = NULL;
        TRY(unit_abbreviations(unit, &table));
        const struct abbreviation *found = find_abbreviation(table, code);
        *out = found ? *found : (struct abbreviation){0};
        return NULL;
    }
    struct cursor in = abbreviations_cursor(unit);
    const uint8_t *start = in.at;
    bool found = false;
    while (!found && read_abbreviation(&in, NULL, out))
        found = out->code == code;
    out->tag = found ? out->tag : 0;
    return dwarf_file_count_read(unit->file, (size_t)(in.at - start));
}

/* Leaves the tag 0 if the DIE is damaged. */
static struct error *read_root(struct dwarf_file *file, struct dwarf_unit *unit,
                               struct dwarf_entry *root)
{
    struct cursor in = unit_cursor(unit, unit->root);
    struct abbreviation abbreviation = {0};
    TRY(share_abbreviations(file, unit));
    TRY(find_root_abbreviation(unit, cursor_uleb(&in), &abbreviation));
    if (abbreviation.tag)
        read_values(unit, &abbreviation, &in, root->values);
    root->tag = in.overrun ? 0 : abbreviation.tag;
    return NULL;
}

static void describe_unit(struct dwarf_unit *unit, const struct dwarf_entry *root)
{
    const struct form_value *values = root->values;
    unit->is_compilation = root->tag == DW_TAG_compile_unit || root->tag == DW_TAG_skeleton_unit;
    unit->addresses_base = values[ENTRY_ADDRESSES_BASE].number;
    unit->ranges_base = values[ENTRY_RANGES_BASE].number;
    unit->range_lists_base = values[ENTRY_RANGE_LISTS_BASE].number;
    unit->string_offsets_base = values[ENTRY_STRING_OFFSETS_BASE].number;
    if (unit->file->is_split && unit->format.version >= DWARF_NEWEST) {
        /* Its tables start right after their headers: a length, and then 4 and 8 bytes. */
        size_t length_size = unit->format.offset_size == sizeof(uint32_t) ? 4 : 12;
        unit->string_offsets_base = length_size + 4;
        unit->range_lists_base = length_size + 8;
    }
    unit->line_table =
        values[ENTRY_LINE_TABLE].form ? values[ENTRY_LINE_TABLE].number : NO_LINE_TABLE;
    dwarf_address(unit, values[ENTRY_LOW_PC], &unit->base_address);
    unit->name = dwarf_string(unit, values[ENTRY_NAME]);
    unit->folder = dwarf_string(unit, values[ENTRY_FOLDER]);
    unit->split_name = dwarf_string(unit, values[ENTRY_SPLIT_NAME]);
    if (values[ENTRY_SPLIT_ID].form)
        unit->split_id = values[ENTRY_SPLIT_ID].number;
}

struct error *dwarf_file_read_units(struct dwarf_file *file, address_range_vec *code)
{
    struct cursor section = dwarf_cursor(&file->sections, DEBUG_INFO, 0);
    while (cursor_left(&section)) {
        struct dwarf_unit unit = {.file = file};
        struct dwarf_entry root = {0};
        if (read_header(&section, &unit))
            TRY(read_root(file, &unit, &root));
        if (!root.tag) {
            /* Linkers pad with zeros, which read as empty units. */
            file->unreadable_units += section.overrun || unit.end - unit.offset > sizeof(uint32_t);
            continue;
        }
        describe_unit(&unit, &root);
        if (code && unit.is_compilation)
            TRY(dwarf_entry_ranges(&unit, &root, file->units.count, code));
        TRY_ALLOC(VEC_APPEND(&file->units, &unit, 1));
    }
    return NULL;
}

void dwarf_file_cleanup(struct dwarf_file *file)
{
    TABLE_EACH (entry, &file->abbreviations) {
        struct abbreviations_slot *slot = table_slot_pointer(entry);
        abbreviations_free(atomic_load(&slot->table));
        free(slot);
    }
    table_cleanup(&file->abbreviations);
    vec_cleanup(&file->units);
}
