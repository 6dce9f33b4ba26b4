/*
 * The one reader of binary input. A read past the end gives zero and sets `overrun`, so a parser
 * reads a whole structure and checks once.
 */
#pragma once

#include "base/macros.h"

#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool swapped; /* The input has the other byte order. */
    bool overrun;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    const uint8_t *start = data ? data : (const void *)"";
    return (struct cursor){.at = start, .end = start + (data ? size : 0)};
}

static inline size_t cursor_left(const struct cursor *in)
{
    return (size_t)(in->end - in->at);
}

/* Steps over `size` bytes and returns their start, or NULL. */
static inline const uint8_t *cursor_take(struct cursor *in, uint64_t size)
{
    if (UNLIKELY(size > cursor_left(in))) {
        in->overrun = true;
        in->at = in->end;
        return NULL;
    }
    const uint8_t *start = in->at;
    in->at += size;
    return start;
}

static inline const uint8_t *cursor_take_array(struct cursor *in, uint64_t count, uint64_t size)
{
    uint64_t total = 0;
    return cursor_take(in, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

/* Steps over `size` bytes and returns a cursor over them. */
static inline struct cursor cursor_slice(struct cursor *in, uint64_t size)
{
    const uint8_t *start = cursor_take(in, size);
    struct cursor slice = cursor_over(start, size);
    slice.swapped = in->swapped;
    slice.overrun = !start;
    return slice;
}

static inline uint8_t cursor_u8(struct cursor *in)
{
    const uint8_t *at = cursor_take(in, 1);
    return at ? *at : 0;
}

#define DEFINE_CURSOR_READ(bits)                                                                   \
    static inline uint##bits##_t cursor_u##bits(struct cursor *in)                                 \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        const uint8_t *at = cursor_take(in, sizeof value);                                         \
        if (at)                                                                                    \
            memcpy(&value, at, sizeof value);                                                      \
        return in->swapped ? __builtin_bswap##bits(value) : value;                                 \
    }
DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

static inline uint64_t cursor_leb128(struct cursor *in, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0;; shift = MIN(shift + 7, 64)) {
        uint8_t byte = cursor_u8(in);
        if (shift < 64)
            value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte & 0x80)
            continue;
        if (is_signed && (byte & 0x40) && shift + 7 < 64)
            value |= UINT64_MAX << (shift + 7);
        return value;
    }
}

static inline uint64_t cursor_uleb(struct cursor *in)
{
    return cursor_leb128(in, false);
}

static inline int64_t cursor_sleb(struct cursor *in)
{
    return (int64_t)cursor_leb128(in, true);
}

/* Returns a string that ends with a NUL inside the input, or else "" and sets `overrun`. */
static inline const char *cursor_string(struct cursor *in)
{
    const uint8_t *nul = memchr(in->at, 0, cursor_left(in));
    const uint8_t *start = cursor_take(in, nul ? (uint64_t)(nul - in->at) + 1 : UINT64_MAX);
    return start ? (const char *)start : "";
}
