/*
 * The tables, and ClickHouse's RowBinary format. Numbers are little-endian, and a string or an
 * array starts with its length in LEB128. What is stored outlives a release: change no meaning.
 */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "machine/location.h"

#include <endian.h>

enum { SECONDS_PER_DAY = 86400 };

/* Rows are sent in this order, so that whatever a row refers to is there before it. */
enum table_kind { TABLE_FRAMES, TABLE_STACKS, TABLE_SAMPLES, TABLE_COUNT };

struct table_schema {
    const char *name;
    const char *columns; /* They are in the order of an uploaded row. */
    const char *order;   /* Rows that agree in this are copies, of which the server keeps one. */
};

const struct table_schema *table_schema(enum table_kind kind);

/* These are the bits of the column event_flags. */
enum event_flag {
    EVENT_EXCLUDES_USER = 1,
    EVENT_EXCLUDES_KERNEL = 2,
    EVENT_HAS_STACKS = 4,
    EVENT_IS_UNWOUND = 8,
};

/* A frame's kind is its module's, or else this. Then its name says why the stack was cut. */
#define CUT_KIND "cut"

const char *module_kind_text(enum module_kind kind);
/* Returns MODULE_UNKNOWN for any other text. */
enum module_kind module_kind_of_text(const char *text);

/* Appends the lowest `size` bytes of a number. */
static inline void row_number(struct output *row, uint64_t value, size_t size)
{
    output_bytes(row, &(uint64_t){htole64(value)}, size);
}

static inline void row_string(struct output *row, const char *text)
{
    output_uleb(row, strlen(text));
    output_string(row, text);
}

static inline struct bytes rows_bytes(const struct output *rows)
{
    return (struct bytes){(const uint8_t *)rows->data, rows->size};
}

static inline struct cursor rows_cursor(struct bytes rows)
{
    struct cursor in = cursor_over(rows.data, rows.size);
    in.swapped = BYTE_ORDER != LITTLE_ENDIAN;
    return in;
}
