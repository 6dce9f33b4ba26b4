/* Following a DIE's values into other sections: strings, references, addresses and ranges. */
#include "debuginfo/units.h"

#include "base/sort.h"

static const char *string_in(const struct dwarf_file *file, enum dwarf_section section,
                             uint64_t offset)
{
    if (!file)
        return NULL;
    struct cursor in = dwarf_cursor(&file->sections, section, offset);
    const char *string = cursor_string(&in);
    return in.overrun ? NULL : string;
}

static bool table_item(const struct dwarf_unit *unit, enum dwarf_section section, uint64_t base,
                       uint64_t index, size_t size, uint64_t *item)
{
    struct cursor in = dwarf_cursor(&unit->file->sections, section, base);
    cursor_take_array(&in, index, size);
    *item = dwarf_read_sized(&in, size);
    return !in.overrun;
}

const char *dwarf_string(const struct dwarf_unit *unit, struct form_value value)
{
    uint64_t offset = 0;
    switch (value.form) {
    case DW_FORM_string:
        return value.string;
    case DW_FORM_strp:
        return string_in(unit->file, DEBUG_STR, value.number);
    case DW_FORM_line_strp:
        return string_in(unit->file, DEBUG_LINE_STR, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_in(unit->file->shared, DEBUG_STR, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1 ... DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return table_item(unit, DEBUG_STR_OFFSETS, unit->string_offsets_base, value.number,
                          unit->format.offset_size, &offset)
                   ? string_in(unit->file, DEBUG_STR, offset)
                   : NULL;
    default:
        return NULL;
    }
}

static const struct dwarf_unit *unit_around(const struct dwarf_file *file, uint64_t offset)
{
    if (!file)
        return NULL;
    const struct dwarf_unit *units = file->units.items;
    size_t i = count_at_or_below(units, file->units.count, sizeof *units, offset);
    return i && offset >= units[i - 1].root && offset < units[i - 1].end ? &units[i - 1] : NULL;
}

const struct dwarf_unit *dwarf_follow(const struct dwarf_unit *unit, struct form_value reference,
                                      uint64_t *offset)
{
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref1 ... DW_FORM_ref_udata:
        *offset += unit->offset;
        return *offset >= unit->root && *offset < unit->end ? unit : NULL;
    case DW_FORM_ref_addr:
        return unit_around(unit->file, *offset);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        return unit_around(unit->file->shared, *offset);
    default:
        return NULL;
    }
}

/* 0, which is never code, if the index is out of bounds. */
static uint64_t indexed_address(const struct dwarf_unit *unit, uint64_t index)
{
    uint64_t address = 0;
    table_item(unit, DEBUG_ADDR, unit->addresses_base, index, unit->format.address_size, &address);
    return address;
}

bool dwarf_address(const struct dwarf_unit *unit, struct form_value value, uint64_t *address)
{
    switch (value.form) {
    case DW_FORM_addr:
        *address = value.number;
        return true;
    case DW_FORM_addrx:
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
    case DW_FORM_GNU_addr_index:
        *address = indexed_address(unit, value.number);
        return true;
    default:
        return false;
    }
}

struct range_list {
    const struct dwarf_unit *unit;
    struct cursor in;
    uint64_t base;
};

static uint64_t read_address(struct range_list *list)
{
    return dwarf_read_sized(&list->in, list->unit->format.address_size);
}

static uint64_t read_indexed_address(struct range_list *list)
{
    return indexed_address(list->unit, cursor_uleb(&list->in));
}

/* In both kinds of list, an entry that only sets the base leaves `range` empty. */
static bool next_old_range(struct range_list *list, struct address_range *range)
{
    uint64_t start = read_address(list), end = read_address(list);
    bool is_32 = list->unit->format.address_size == sizeof(uint32_t);
    if (start == (is_32 ? UINT32_MAX : UINT64_MAX)) {
        list->base = end;
    } else {
        range->start = list->base + start;
        range->end = list->base + end;
    }
    return start || end;
}

static bool next_range(struct range_list *list, struct address_range *range)
{
    switch (cursor_u8(&list->in)) {
    case DW_RLE_base_addressx:
        list->base = read_indexed_address(list);
        return true;
    case DW_RLE_base_address:
        list->base = read_address(list);
        return true;
    case DW_RLE_offset_pair:
        range->start = list->base + cursor_uleb(&list->in);
        range->end = list->base + cursor_uleb(&list->in);
        return true;
    case DW_RLE_startx_endx:
        range->start = read_indexed_address(list);
        range->end = read_indexed_address(list);
        return true;
    case DW_RLE_startx_length:
        range->start = read_indexed_address(list);
        range->end = range->start + cursor_uleb(&list->in);
        return true;
    case DW_RLE_start_end:
        range->start = read_address(list);
        range->end = read_address(list);
        return true;
    case DW_RLE_start_length:
        range->start = read_address(list);
        range->end = range->start + cursor_uleb(&list->in);
        return true;
    default:
        return false;
    }
}

static struct cursor range_list_cursor(const struct dwarf_unit *unit, struct form_value value)
{
    const struct dwarf_file *file = unit->file;
    uint64_t offset = value.number;
    if (unit->format.version < 5)
        return dwarf_cursor(&file->sections, DEBUG_RANGES,
                            offset + (file->is_split ? unit->ranges_base : 0));
    if (value.form == DW_FORM_rnglistx)
        offset = table_item(unit, DEBUG_RNGLISTS, unit->range_lists_base, value.number,
                            unit->format.offset_size, &offset)
                     ? unit->range_lists_base + offset
                     : UINT64_MAX;
    return dwarf_cursor(&file->sections, DEBUG_RNGLISTS, offset);
}

static bool add_range(const struct dwarf_unit *unit, struct address_range range,
                      address_range_vec *ranges)
{
    return !dwarf_is_code(&unit->file->sections, range.start, range.end) || VEC_PUSH(ranges, range);
}

struct error *dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                                 uint64_t value, address_range_vec *ranges)
{
    const struct form_value *values = entry->values;
    struct address_range range = {.value = value};
    if (!values[ENTRY_RANGES].form) {
        if (!dwarf_address(unit, values[ENTRY_LOW_PC], &range.start))
            return NULL;
        if (!dwarf_address(unit, values[ENTRY_HIGH_PC], &range.end))
            range.end = range.start + values[ENTRY_HIGH_PC].number;
        TRY_ALLOC(add_range(unit, range, ranges));
        return NULL;
    }
    struct range_list list = {unit, range_list_cursor(unit, values[ENTRY_RANGES]),
                              unit->base_address};
    const uint8_t *start = list.in.at;
    while ((unit->format.version < 5 ? next_old_range : next_range)(&list, &range) &&
           !list.in.overrun) {
        if (ranges->count >= DWARF_RANGES_MAX)
            return error_new(ERROR_LIMIT, "it has more than %d address ranges", DWARF_RANGES_MAX);
        TRY_ALLOC(add_range(unit, range, ranges));
        range = (struct address_range){.value = value};
    }
    return dwarf_file_count_read(unit->file, (size_t)(list.in.at - start));
}
