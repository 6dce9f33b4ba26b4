#include "debuginfo/forms.h"

#include <endian.h>

int form_size(const struct dwarf_format *format, uint64_t form)
{
    /* clang-format off */
    switch (form) {
    case DW_FORM_flag_present: case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1: case DW_FORM_ref1: case DW_FORM_strx1: case DW_FORM_addrx1:
    case DW_FORM_flag:
        return 1;
    case DW_FORM_data2: case DW_FORM_ref2: case DW_FORM_strx2: case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3: case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4: case DW_FORM_ref4: case DW_FORM_strx4: case DW_FORM_addrx4:
    case DW_FORM_ref_sup4:
        return 4;
    case DW_FORM_data8: case DW_FORM_ref8: case DW_FORM_ref_sig8: case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return format->address_size;
    case DW_FORM_ref_addr:
        return format->version == 2 ? format->address_size : format->offset_size;
    case DW_FORM_strp: case DW_FORM_line_strp: case DW_FORM_strp_sup: case DW_FORM_GNU_strp_alt:
    case DW_FORM_sec_offset: case DW_FORM_GNU_ref_alt:
        return format->offset_size;
    default:
        return FORM_SIZE_VARIES;
    }
    /* clang-format on */
}

uint64_t dwarf_read_sized(struct cursor *in, size_t size)
{
    if (size == sizeof(uint32_t))
        return cursor_u32(in);
    if (size == sizeof(uint64_t))
        return cursor_u64(in);
    const uint8_t *bytes = cursor_take(in, size);
    bool big_endian = in->swapped != (BYTE_ORDER == BIG_ENDIAN);
    uint64_t value = 0;
    for (size_t i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

struct form_value form_read(struct cursor *in, const struct dwarf_format *format, uint64_t form)
{
    if (form == DW_FORM_indirect)
        form = cursor_uleb(in);
    struct form_value value = {.form = (uint32_t)form};
    int size = form_size(format, form);
    if (size != FORM_SIZE_VARIES) {
        value.number = dwarf_read_sized(in, (size_t)size);
        return value;
    }
    /* clang-format off */
    switch (form) {
    case DW_FORM_udata: case DW_FORM_ref_udata: case DW_FORM_strx: case DW_FORM_addrx:
    case DW_FORM_loclistx: case DW_FORM_rnglistx: case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index: value.number = cursor_uleb(in); break;
    case DW_FORM_sdata: value.number = (uint64_t)cursor_sleb(in); break;
    case DW_FORM_string: value.string = cursor_string(in); break;
    case DW_FORM_block1: cursor_take(in, cursor_u8(in)); break;
    case DW_FORM_block2: cursor_take(in, cursor_u16(in)); break;
    case DW_FORM_block4: cursor_take(in, cursor_u32(in)); break;
    case DW_FORM_block: case DW_FORM_exprloc: cursor_take(in, cursor_uleb(in)); break;
    default: cursor_take(in, UINT64_MAX); value.form = 0;
    }
    /* clang-format on */
    return value;
}

struct cursor dwarf_read_contribution(struct cursor *in, uint8_t *offset_size)
{
    uint64_t length = cursor_u32(in);
    *offset_size = sizeof(uint32_t);
    if (length == DWARF3_LENGTH_64_BIT) {
        length = cursor_u64(in);
        *offset_size = sizeof(uint64_t);
    }
    return cursor_slice(in, length);
}
