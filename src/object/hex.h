/* Numbers in the text files that name addresses. strtoull is too slow for a million lines. */
#pragma once

#include "base/macros.h"

/* Reads hex digits, with or without 0x, and returns what follows; NULL if none, or too many. */
static inline char *scan_hex(char *at, uint64_t *out)
{
    static const uint8_t values_plus_one[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };
    if (at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    const char *start = at;
    uint64_t value = 0;
    uint64_t shifted_out = 0;
    for (unsigned digit; (digit = values_plus_one[(uint8_t)*at]); at++) {
        shifted_out |= value >> 60;
        value = value << 4 | (digit - 1);
    }
    *out = value;
    return at == start || shifted_out ? NULL : at;
}

static inline char *skip_blanks(char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

/* A hex number and the blanks after it, of which there must be one. */
static inline char *scan_hex_field(char *at, uint64_t *out)
{
    char *end = scan_hex(at, out);
    char *next = end ? skip_blanks(end) : NULL;
    return next == end ? NULL : next;
}
