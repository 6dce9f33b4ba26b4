/* Numbers to and from hexadecimal text, eight digits at a time and without a branch for each. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HEX_DIGITS_MAX = 16 };

static inline unsigned hex_digit_count(uint64_t value)
{
    return HEX_DIGITS_MAX - (unsigned)__builtin_clzll(value | 1) / 4;
}

/* The first digit is in the top byte. */
static inline uint64_t hex_digits_of(uint32_t value)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t nibbles = value;
    nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffff;
    nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles | nibbles << 4) & 0x0f * each_byte;
    uint64_t letters = (nibbles + 6 * each_byte) >> 4 & each_byte;
    return nibbles + '0' * each_byte + letters * ('a' - '0' - 10);
}

/* False unless `text` has eight digits, with any letters in lower case. */
static inline bool hex_read_eight(const char *text, uint32_t *value)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t digits = 0;
    memcpy(&digits, text, sizeof digits);
    digits = be64toh(digits);
    uint64_t nibbles =
        ((digits & 0x0f * each_byte) + 9 * (digits >> 6 & each_byte)) & 0x0f * each_byte;
    nibbles = (nibbles | nibbles >> 4) & 0x00ff00ff00ff00ff;
    nibbles = (nibbles | nibbles >> 8) & 0x0000ffff0000ffff;
    *value = (uint32_t)(nibbles | nibbles >> 16);
    return hex_digits_of(*value) == digits;
}

/* Eight columns, of which the first `blanks` would be zeros. */
static inline void hex_store(char *at, uint32_t value, unsigned blanks)
{
    const uint64_t zero_to_blank = 0x1010101010101010;
    uint64_t blanked = blanks < 8 ? ~(UINT64_MAX >> 8 * blanks) : UINT64_MAX;
    uint64_t text = htobe64(hex_digits_of(value) ^ (blanked & zero_to_blank));
    memcpy(at, &text, sizeof text);
}

/* These write up to HEX_DIGITS_MAX bytes, and return the end of the number. */

static inline char *hex_right_aligned(char *at, uint64_t value)
{
    unsigned blanks = HEX_DIGITS_MAX - hex_digit_count(value);
    hex_store(at, (uint32_t)(value >> 32), blanks);
    hex_store(at + 8, (uint32_t)value, blanks > 8 ? blanks - 8 : 0);
    return at + HEX_DIGITS_MAX;
}

static inline char *hex_unpadded(char *at, uint64_t value)
{
    unsigned count = hex_digit_count(value);
    value <<= 4 * (HEX_DIGITS_MAX - count);
    hex_store(at, (uint32_t)(value >> 32), 0);
    if (count > 8)
        hex_store(at + 8, (uint32_t)value, 0);
    return at + count;
}
