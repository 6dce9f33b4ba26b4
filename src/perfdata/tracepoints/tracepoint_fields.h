/* Single fields of a tracepoint's payload, checked against its size. */
#pragma once

#include "perfdata/tracepoints/tracepoint.h"

#include <event-parse.h>

/*
 * Returns its bytes, or those that a dynamic array points to. They are empty if they are not all
 * there.
 */
struct bytes tracepoint_field_bytes(const struct tep_format_field *field, struct bytes payload);
/*
 * Returns element `index` of `size` bytes, extended as the field's sign says, or 0 if it is not
 * there.
 */
uint64_t tracepoint_field_element(const struct tep_format_field *field, struct bytes payload,
                                  size_t index, size_t size);

/* `field` may be NULL, which gives 0. */
static inline uint64_t tracepoint_field_number(const struct tep_format_field *field,
                                               struct bytes payload)
{
    return field ? tracepoint_field_element(field, payload, 0, (size_t)field->size) : 0;
}
