/* Numbers to and from hexadecimal text, sixteen digits at a time and without a branch for each. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { HEX_DIGITS_MAX = 16 };

typedef uint8_t hex_bytes __attribute__((vector_size(HEX_DIGITS_MAX / 2)));
typedef uint16_t hex_pairs __attribute__((vector_size(HEX_DIGITS_MAX)));
typedef int8_t hex_digits __attribute__((vector_size(HEX_DIGITS_MAX)));

/* These say where the first and the second digit of a pair lie. */
enum { HEX_FIRST = BYTE_ORDER == LITTLE_ENDIAN ? 0 : 8, HEX_SECOND = 8 - HEX_FIRST };

static inline unsigned hex_digit_count(uint64_t value)
{
    return HEX_DIGITS_MAX - (unsigned)__builtin_clzll(value | 1) / 4;
}

static inline hex_digits hex_digits_of(uint64_t value)
{
    hex_pairs bytes = __builtin_convertvector((hex_bytes)htobe64(value), hex_pairs);
    hex_digits nibbles = (hex_digits)(bytes >> 4 << HEX_FIRST | (bytes & 15) << HEX_SECOND);
    return nibbles + '0' + ((nibbles > 9) & ('a' - '0' - 10));
}

/* Returns false unless `text` has sixteen digits, with any letters in lower case. */
static inline bool hex_read_sixteen(const char *text, uint64_t *value)
{
    hex_digits digits;
    memcpy(&digits, text, sizeof digits);
    hex_pairs pairs = (hex_pairs)((digits & 15) + ((digits > '9') & 9));
    pairs = (pairs >> HEX_FIRST & 15) << 4 | (pairs >> HEX_SECOND & 15);
    *value = be64toh((uint64_t) __builtin_convertvector(pairs, hex_bytes));
    digits = hex_digits_of(*value);
    char expected[HEX_DIGITS_MAX];
    memcpy(expected, &digits, sizeof digits);
    return !memcmp(expected, text, sizeof expected);
}

/* These write HEX_DIGITS_MAX bytes, and return the end of the number. */

static inline char *hex_right_aligned(char *at, uint64_t value)
{
    const hex_digits columns = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    int8_t blanks = (int8_t)(HEX_DIGITS_MAX - hex_digit_count(value));
    hex_digits digits = hex_digits_of(value) ^ ((columns < blanks) & ('0' ^ ' '));
    memcpy(at, &digits, sizeof digits);
    return at + HEX_DIGITS_MAX;
}

static inline char *hex_unpadded(char *at, uint64_t value)
{
    unsigned count = hex_digit_count(value);
    hex_digits digits = hex_digits_of(value << 4 * (HEX_DIGITS_MAX - count));
    memcpy(at, &digits, sizeof digits);
    return at + count;
}
