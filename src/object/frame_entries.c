#include "object/frame_entries.h"

#include <dwarf.h>

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0x70,
    HEADER_VERSION = 1,
    SEARCH_ENCODING = DW_EH_PE_datarel | DW_EH_PE_sdata4, /* the one that linkers write */
    SEARCH_PAIR_SIZE = 8,
};

static struct cursor cursor_at(const struct frame_section *section, uint64_t offset)
{
    struct cursor in = cursor_over(section->bytes.data, section->bytes.size);
    in.swapped = section->swapped;
    cursor_take(&in, offset);
    return in;
}

static uint64_t offset_of(const struct frame_section *section, const struct cursor *in)
{
    return (uintptr_t)in->at - (uintptr_t)section->bytes.data;
}

static uint64_t read_number(const struct frame_section *section, struct cursor *in,
                            uint8_t encoding)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return section->address_size == 4 ? cursor_u32(in) : cursor_u64(in);
    case DW_EH_PE_uleb128:
        return cursor_uleb(in);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(in);
    case DW_EH_PE_udata2:
        return cursor_u16(in);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(in);
    case DW_EH_PE_udata4:
        return cursor_u32(in);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(in);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(in);
    default:
        in->overrun = true;
        return 0;
    }
}

uint64_t frame_section_pointer(const struct frame_section *section, struct cursor *in,
                               uint8_t encoding)
{
    if (encoding == DW_EH_PE_omit)
        return 0;
    uint64_t here = section->address + offset_of(section, in);
    uint64_t value = read_number(section, in, encoding);
    if ((encoding & BASE_MASK) == DW_EH_PE_pcrel)
        value += here;
    else if (encoding & BASE_MASK)
        in->overrun = true; /* no toolchain for Linux uses the other bases here */
    return section->address_size == 4 ? (uint32_t)value : value;
}

/* A CIE or an FDE, before it is decoded. */
struct raw_entry {
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset, next_offset;
};

static bool read_raw(const struct frame_section *section, uint64_t offset, struct raw_entry *out)
{
    struct cursor in = cursor_at(section, offset);
    uint64_t length = cursor_u32(&in);
    bool wide = length == UINT32_MAX;
    if (wide)
        length = cursor_u64(&in);
    uint64_t id_offset = offset_of(section, &in);
    out->body = cursor_slice(&in, length);
    out->next_offset = id_offset + length;
    wide &= section->is_debug_frame;
    uint64_t id = wide ? cursor_u64(&out->body) : cursor_u32(&out->body);
    out->is_cie = section->is_debug_frame ? id == (wide ? UINT64_MAX : UINT32_MAX) : id == 0;
    out->cie_offset = section->is_debug_frame ? id : id_offset - id;
    return !in.overrun && !out->body.overrun;
}

static void read_augmentation(const struct frame_section *section, const char *letters,
                              struct cursor data, struct frame_entry *out)
{
    for (; *letters && !data.overrun; letters++) {
        if (*letters == 'R')
            out->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters == 'P')
            read_number(section, &data, cursor_u8(&data));
        else if (*letters == 'S')
            out->signal_frame = true;
        else if (*letters != 'B' && *letters != 'G') /* AArch64's marks, which have no data */
            return;
    }
}

static bool read_cie(const struct frame_section *section, uint64_t offset, struct frame_entry *out,
                     bool *augmented)
{
    struct raw_entry cie;
    if (!read_raw(section, offset, &cie) || !cie.is_cie)
        return false;
    struct cursor *in = &cie.body;
    uint8_t version = cursor_u8(in);
    const char *augmentation = cursor_string(in);
    *augmented = augmentation[0] == 'z';
    if (version >= 4)
        cursor_take(in, 2); /* the sizes of an address and of a segment selector */
    out->code_alignment = cursor_uleb(in);
    out->data_alignment = cursor_sleb(in);
    out->return_column = version == 1 ? cursor_u8(in) : cursor_uleb(in);
    if (*augmented)
        read_augmentation(section, augmentation + 1, cursor_slice(in, cursor_uleb(in)), out);
    else if (!strcmp(augmentation, "S"))
        out->signal_frame = true;
    else if (augmentation[0])
        return false;
    out->initial_instructions = *in;
    return !in->overrun;
}

static bool read_fde(const struct frame_section *section, struct raw_entry *fde,
                     struct frame_entry *out)
{
    *out = (struct frame_entry){0};
    bool augmented = false;
    if (fde->is_cie || !read_cie(section, fde->cie_offset, out, &augmented))
        return false;
    struct cursor *in = &fde->body;
    out->start = frame_section_pointer(section, in, out->pointer_encoding);
    out->size = read_number(section, in, out->pointer_encoding);
    if (augmented)
        cursor_take(in, cursor_uleb(in));
    out->instructions = *in;
    return !in->overrun && out->size <= UINT64_MAX - out->start;
}

static bool next_fde(const struct frame_section *section, uint64_t *offset, uint64_t *found_at,
                     struct frame_entry *out)
{
    for (struct raw_entry raw; read_raw(section, *offset, &raw);) {
        *found_at = *offset;
        *offset = raw.next_offset;
        if (read_fde(section, &raw, out))
            return true;
    }
    return false;
}

bool frame_section_next(const struct frame_section *section, uint64_t *offset,
                        struct frame_entry *out)
{
    uint64_t found_at = 0;
    return next_fde(section, offset, &found_at, out);
}

/* Returns the address of .eh_frame, and sets `pairs` if there is a table that can be searched. */
static uint64_t read_header(const struct frame_section *header, struct bytes *pairs)
{
    struct cursor in = cursor_at(header, 0);
    uint8_t version = cursor_u8(&in);
    uint8_t pointer_encoding = cursor_u8(&in);
    uint8_t count_encoding = cursor_u8(&in);
    uint8_t pair_encoding = cursor_u8(&in);
    uint64_t address = frame_section_pointer(header, &in, pointer_encoding);
    if (in.overrun || version != HEADER_VERSION)
        return 0;
    uint64_t count = frame_section_pointer(header, &in, count_encoding);
    const uint8_t *table = cursor_take_array(&in, count, SEARCH_PAIR_SIZE);
    if (!in.overrun && pair_encoding == SEARCH_ENCODING)
        *pairs = (struct bytes){table, count * SEARCH_PAIR_SIZE};
    return address;
}

uint64_t eh_frame_address(const struct frame_section *header)
{
    struct bytes pairs;
    return read_header(header, &pairs);
}

struct error *frame_table_init(struct frame_table *table, const struct frame_section *section,
                               struct bytes header, uint64_t header_address)
{
    *table = (struct frame_table){.section = *section, .search_base = header_address};
    struct frame_section header_section = *section;
    header_section.bytes = header;
    header_section.address = header_address;
    read_header(&header_section, &table->search_table);
    if (table->search_table.size)
        return NULL;

    struct frame_entry entry;
    for (uint64_t offset = 0, found_at = 0; next_fde(section, &offset, &found_at, &entry);) {
        /* Linkers leave the entries of discarded functions in .debug_frame, at address 0. */
        bool discarded = section->is_debug_frame && !entry.start;
        if (entry.size && !discarded)
            TRY_ALLOC(VEC_PUSH(&table->index, (struct keyed){entry.start, found_at}));
    }
    TRY_ALLOC(sort_keyed(table->index.items, table->index.count));
    return NULL;
}

void frame_table_cleanup(struct frame_table *table)
{
    vec_cleanup(&table->index);
    *table = (struct frame_table){0};
}

static size_t row_count(const struct frame_table *table)
{
    return table->index.count + table->search_table.size / SEARCH_PAIR_SIZE;
}

/* A function's start and the offset of its FDE. */
static struct keyed row_at(const struct frame_table *table, size_t row)
{
    if (table->index.count)
        return table->index.items[row];
    struct cursor in =
        cursor_over(table->search_table.data + row * SEARCH_PAIR_SIZE, SEARCH_PAIR_SIZE);
    in.swapped = table->section.swapped;
    uint64_t start = table->search_base + (uint64_t)(int32_t)cursor_u32(&in);
    uint64_t fde = table->search_base + (uint64_t)(int32_t)cursor_u32(&in);
    return (struct keyed){start, fde - table->section.address};
}

static size_t rows_at_or_below(const struct frame_table *table, uint64_t address)
{
    size_t low = 0;
    for (size_t high = row_count(table); low < high;) {
        size_t middle = low + (high - low) / 2;
        if (row_at(table, middle).key <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool read_row(const struct frame_table *table, size_t row, struct frame_entry *out)
{
    struct raw_entry raw;
    return read_raw(&table->section, row_at(table, row).value, &raw) &&
           read_fde(&table->section, &raw, out);
}

bool frame_table_find(const struct frame_table *table, uint64_t address, struct frame_entry *out)
{
    size_t rows = rows_at_or_below(table, address);
    return rows && read_row(table, rows - 1, out) && address - out->start < out->size;
}

bool frame_table_span(const struct frame_table *table, uint64_t address, uint64_t *start,
                      uint64_t *end)
{
    size_t rows = rows_at_or_below(table, address);
    struct frame_entry before;
    if (!rows || !read_row(table, rows - 1, &before) || before.start > address)
        before = (struct frame_entry){0};
    bool inside = address - before.start < before.size;
    uint64_t next = rows < row_count(table) ? row_at(table, rows).key : UINT64_MAX;
    *start = inside ? before.start : before.start + before.size;
    *end = inside ? before.start + before.size : next;
    return inside;
}
