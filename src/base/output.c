#include "base/output.h"

#include "base/file.h"
#include "base/hex_text.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

enum { DRAIN_SIZE = 256 * 1024, DECIMAL_DIGITS_MAX = 20 };

/* How much of `size` bytes ends with a newline. */
static size_t whole_lines_in(const char *text, size_t size)
{
    const char *last = size ? memrchr(text, '\n', size) : NULL;
    return last ? (size_t)(last - text) + 1 : 0;
}

/* A pipe keeps a write in one piece only up to PIPE_BUF bytes. */
static size_t next_piece(const struct output *out, const char *text, size_t size)
{
    return out->is_shared && size > PIPE_BUF ? whole_lines_in(text, PIPE_BUF) ?: PIPE_BUF : size;
}

static void drain(struct output *out, size_t size)
{
    for (size_t done = 0, piece = 0; done < size && !out->failure; done += piece) {
        piece = next_piece(out, out->data + done, size - done);
        if (!file_try_write(out->fd, out->data + done, piece))
            out->failure = errno;
    }
    out->size -= size;
    if (out->size)
        memmove(out->data, out->data + size, out->size);
}

bool output_make_room(struct output *out, size_t size)
{
    if (out->name)
        drain(out, out->is_shared ? whole_lines_in(out->data, out->size) ?: out->size : out->size);
    if (out->failure)
        return false;
    if (size < out->capacity - out->size)
        return true;
    size_t capacity = MAX(out->size + size + 1, out->name ? DRAIN_SIZE : out->capacity * 2 + 256);
    char *data = size < SIZE_MAX / 2 ? realloc(out->data, capacity) : NULL;
    if (!data) {
        out->failure = ENOMEM;
        return false;
    }
    out->data = data;
    out->capacity = capacity;
    return true;
}

void output_repeat(struct output *out, char character, size_t count)
{
    char *at = output_reserve(out, count);
    if (at) {
        memset(at, character, count);
        out->size += count;
    }
}

void output_printf(struct output *out, const char *format, ...)
{
    for (size_t room = 128;;) {
        char *at = output_reserve(out, room);
        if (!at)
            return;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(at, room, format, arguments);
        va_end(arguments);
        if (length < 0 || (size_t)length < room) {
            out->size += (size_t)MAX(length, 0);
            return;
        }
        room = (size_t)length + 1;
    }
}

/* Makes room for `count` digits, and fills the columns before them. NULL after a failure. */
static inline char *start_number(struct output *out, size_t count, size_t width, char fill)
{
    size_t padding = width > count ? width - count : 0;
    char *at = output_reserve(out, padding + MAX(count, HEX_DIGITS_MAX));
    if (!at)
        return NULL;
    for (size_t i = 0; i < padding; i++)
        *at++ = fill;
    out->size += padding + count;
    return at;
}

void output_decimal(struct output *out, uint64_t value, unsigned width, char fill)
{
    size_t count = 1;
    for (uint64_t limit = 10; count < DECIMAL_DIGITS_MAX && value >= limit; limit *= 10)
        count++;
    char *at = start_number(out, count, width, fill);
    for (; at && count; value /= 10)
        at[--count] = (char)('0' + value % 10);
}

void output_hex(struct output *out, uint64_t value, unsigned width, char fill)
{
    char *at = start_number(out, hex_digit_count(value), width, fill);
    if (at)
        hex_unpadded(at, value);
}

void output_fixed(struct output *out, double value, unsigned width, unsigned decimals)
{
    static const double TIE_MARGIN = 1e-6;
    static const uint32_t SCALES[] = {0, 10, 100, 1000, 10000};
    uint32_t scale = decimals < COUNT_OF(SCALES) ? SCALES[decimals] : 0;
    double scaled = value * scale + 0.5;
    uint32_t rounded = !signbit(value) && scaled < UINT32_MAX ? (uint32_t)scaled : 0;
    /* printf is slow, but only it knows which way to round a tie. */
    if (!scale || signbit(value) || !(fabs(scaled - rounded - 0.5) < 0.5 - TIE_MARGIN)) {
        output_printf(out, "%*.*f", (int)width, (int)decimals, value);
        return;
    }
    output_decimal(out, rounded / scale, MAX(width, decimals + 1) - decimals - 1, ' ');
    output_char(out, '.');
    output_decimal(out, rounded % scale, decimals, '0');
}

void output_uleb(struct output *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        output_char(out, (char)(value | 0x80));
    output_char(out, (char)value);
}

/* Line separators, and the controls that make the rest of a line run backwards. */
static bool rearranges_text(uint32_t code)
{
    return (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

/* Returns the length of the printable, well-formed UTF-8 sequence at `text`, or 0 for ASCII. */
static size_t multibyte_length(const unsigned char *text)
{
    if (text[0] < 0xc2 || text[0] > 0xf4)
        return 0;
    size_t length = 2U + (text[0] >= 0xe0) + (text[0] >= 0xf0);
    uint32_t code = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    /* Two-byte codes below 0xa0 are the C1 controls. */
    static const uint32_t smallest[] = {0, 0, 0xa0, 0x800, 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    bool is_character = code <= 0x10ffff && code != 0xfffe && code != 0xffff && !is_surrogate;
    return code >= smallest[length] && is_character && !rearranges_text(code) ? length : 0;
}

/* A word holds a set of the characters from 0x20 to 0x5f. */
#define SPECIAL(character) (UINT64_C(1) << ((character) - ' '))

static inline bool is_plain_ascii(unsigned char byte, uint64_t special)
{
    unsigned index = byte - (unsigned)' ';
    return byte < 0x7f && byte >= ' ' && !(index < 64 && special >> index & 1);
}

/* Copies `text`, but passes what is unprintable or among `special` to `escape`. */
static inline void output_escaped(struct output *out, const char *text, uint64_t special,
                                  void (*escape)(struct output *, unsigned char))
{
    const unsigned char *at = (const unsigned char *)text;
    while (*at) {
        const unsigned char *start = at;
        for (size_t length = 1; length; at += length) {
            while (is_plain_ascii(*at, special))
                at++;
            length = multibyte_length(at);
        }
        output_bytes(out, start, (size_t)(at - start));
        if (*at)
            escape(out, *at++);
    }
}

static void escape_for_terminal(struct output *out, unsigned char byte)
{
    output_string(out, "\\x");
    output_hex(out, byte, 2, '0');
}

static void escape_for_json(struct output *out, unsigned char byte)
{
    if (byte == '"' || byte == '\\') {
        output_char(out, '\\');
        output_char(out, (char)byte);
    } else if (byte < 0x80) {
        output_string(out, "\\u");
        output_hex(out, byte, 4, '0');
    } else {
        output_char(out, '\\');
        escape_for_terminal(out, byte);
    }
}

static void escape_for_xml(struct output *out, unsigned char byte)
{
    if (byte >= 0x20 && byte < 0x7f)
        output_printf(out, "&#%u;", byte);
    else
        escape_for_terminal(out, byte);
}

void output_printable(struct output *out, const char *text)
{
    output_escaped(out, text, 0, escape_for_terminal);
}

void output_json_string(struct output *out, const char *text)
{
    output_char(out, '"');
    output_escaped(out, text, SPECIAL('"') | SPECIAL('\\') | SPECIAL('<'), escape_for_json);
    output_char(out, '"');
}

void output_xml_text(struct output *out, const char *text)
{
    output_escaped(out, text,
                   SPECIAL('<') | SPECIAL('>') | SPECIAL('&') | SPECIAL('"') | SPECIAL('\''),
                   escape_for_xml);
}

const char *output_text(struct output *out)
{
    char *end = output_reserve(out, 1);
    if (!end || out->failure)
        return NULL;
    *end = 0;
    return out->data;
}

struct error *output_flush(struct output *out)
{
    if (out->name)
        drain(out, out->size);
    if (!out->failure)
        return NULL;
    return out->name ? error_errno(out->failure, "cannot write %s", out->name) : error_no_memory();
}

void output_cleanup(struct output *out)
{
    free(out->data);
    *out = (struct output){0};
}
