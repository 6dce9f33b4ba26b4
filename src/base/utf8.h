/* Text from runtimes that keep their strings as code points. */
#pragma once

#include "base/macros.h"

enum { UTF8_SIZE_MAX = 4 };

/* Writes one code point, and returns how many bytes it took. */
static inline size_t utf8_encode(uint32_t code, char *out)
{
    static const uint8_t leads[UTF8_SIZE_MAX] = {0, 0xc0, 0xe0, 0xf0};
    size_t trailing = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    out[0] = (char)(leads[trailing] | code >> 6 * trailing);
    for (size_t i = 1; i <= trailing; i++)
        out[i] = (char)(0x80 | (code >> 6 * (trailing - i) & 0x3f));
    return 1 + trailing;
}
