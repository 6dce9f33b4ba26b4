#include "perfdata/tracepoints/tracepoint_fields.h"

#include "base/cursor.h"

static struct cursor cursor_at(const struct tep_format_field *field, struct bytes bytes,
                               uint64_t offset, uint64_t size)
{
    struct cursor in = cursor_over(bytes.data, bytes.size);
    in.swapped = tep_is_file_bigendian(field->event->tep) != (BYTE_ORDER == BIG_ENDIAN);
    cursor_take(&in, offset);
    return cursor_slice(&in, size);
}

struct bytes tracepoint_field_bytes(const struct tep_format_field *field, struct bytes payload)
{
    struct cursor in = cursor_at(field, payload, (uint64_t)field->offset, (uint64_t)field->size);
    if (field->flags & TEP_FIELD_IS_DYNAMIC) {
        /* The length is in the upper half, and the offset in the lower. */
        uint32_t place = cursor_u32(&in);
        uint64_t base = field->flags & TEP_FIELD_IS_RELATIVE ? field->offset + field->size : 0;
        in = cursor_at(field, payload, base + (place & UINT16_MAX), place >> 16);
    }
    return (struct bytes){in.at, cursor_left(&in)};
}

uint64_t tracepoint_field_element(const struct tep_format_field *field, struct bytes payload,
                                  size_t index, size_t size)
{
    struct cursor in = cursor_at(field, tracepoint_field_bytes(field, payload), index * size, size);
    bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;
    switch (size) {
    case sizeof(uint8_t):
        return is_signed ? (uint64_t)(int8_t)cursor_u8(&in) : cursor_u8(&in);
    case sizeof(uint16_t):
        return is_signed ? (uint64_t)(int16_t)cursor_u16(&in) : cursor_u16(&in);
    case sizeof(uint32_t):
        return is_signed ? (uint64_t)(int32_t)cursor_u32(&in) : cursor_u32(&in);
    default:
        return cursor_u64(&in);
    }
}
