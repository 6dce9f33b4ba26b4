/*
 * A buffer for text or bytes. A zeroed one grows in memory; one from output_to drains to a
 * descriptor. A failure sticks and is reported by output_flush, so writers need not check.
 */
#pragma once

#include "base/error.h"

#include <string.h>

struct output {
    char *data;
    size_t size, capacity;
    const char *name; /* It names the descriptor, and is NULL for an output in memory. */
    int fd;
    int failure; /* It is an errno value. */
    bool is_shared;
    const struct output_turn *turn; /* See ordered_output.h. */
};

static inline struct output output_to(int fd, const char *name)
{
    return (struct output){.fd = fd, .name = name};
}

/* Shares a descriptor with a command, whose text then falls only between our lines. */
static inline struct output output_to_shared(int fd, const char *name)
{
    return (struct output){.fd = fd, .name = name, .is_shared = true};
}

MUST_USE bool output_make_room(struct output *out, size_t size);

/* Returns room for `size` more bytes, or NULL. The caller adds what it uses to `out->size`. */
static inline char *output_reserve(struct output *out, size_t size)
{
    if (UNLIKELY(size >= out->capacity - out->size) && !output_make_room(out, size))
        return NULL;
    return out->data + out->size;
}

static inline void output_bytes(struct output *out, const void *data, size_t size)
{
    char *at = output_reserve(out, size);
    if (LIKELY(at && size)) {
        memcpy(at, data, size);
        out->size += size;
    }
}

/* Reads and writes up to `step` bytes too many, where memcpy would guess wrongly at each size. */
static inline char *copy_in_steps(char *to, const char *from, size_t size, size_t step)
{
    size_t done = 0;
    do
        memcpy(to + done, from + done, step);
    while ((done += step) < size);
    return to + size;
}

enum { COPY_STEP = 32 };

/* This is quicker for short texts of varied size. COPY_STEP bytes after `text` must be readable. */
static inline void output_bytes_in_steps(struct output *out, const char *text, size_t size)
{
    char *at = output_reserve(out, size + COPY_STEP);
    if (LIKELY(at)) {
        copy_in_steps(at, text, size, COPY_STEP);
        out->size += size;
    }
}

static inline void output_string(struct output *out, const char *string)
{
    output_bytes(out, string, strlen(string));
}

static inline void output_char(struct output *out, char character)
{
    output_bytes(out, &character, 1);
}

void output_repeat(struct output *out, char character, size_t count);
void output_printf(struct output *out, const char *format, ...) PRINTF(2, 3);
/* These right-align a number in `width` columns after `fill`. They are much faster than printf. */
void output_decimal(struct output *out, uint64_t value, unsigned width, char fill);
void output_hex(struct output *out, uint64_t value, unsigned width, char fill);
/* Writes what "%*.*f" would. */
void output_fixed(struct output *out, double value, unsigned width, unsigned decimals);
void output_uleb(struct output *out, uint64_t value);

/* Writes untrusted text for a terminal. Control characters and invalid UTF-8 become \xNN. */
void output_printable(struct output *out, const char *text);
/* Writes a quoted JSON string that is also safe inside an HTML script element. */
void output_json_string(struct output *out, const char *text);
/* Writes text for XML or HTML content and attribute values. */
void output_xml_text(struct output *out, const char *text);

/* Returns the contents of an in-memory output as a string, or NULL after a failure. */
const char *output_text(struct output *out);
/* Writes what is buffered, and reports any failure so far. */
struct error *output_flush(struct output *out);
/* Frees the buffer. It neither flushes nor closes. */
void output_cleanup(struct output *out);
