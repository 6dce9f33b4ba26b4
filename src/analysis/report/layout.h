/* A report's columns and the order of its rows, from --sort and --fields. */
#pragma once

#include "analysis/profile/profile.h"

enum column_kind {
    /* These are sums. */
    COLUMN_OVERHEAD,
    COLUMN_CHILDREN,
    COLUMN_LATENCY,
    COLUMN_CHILDREN_LATENCY,
    COLUMN_KERNEL_SHARE,
    COLUMN_USER_SHARE,
    COLUMN_SAMPLES,
    COLUMN_PERIOD,
    COLUMN_AMOUNT, /* It is the period that the row stands for, shown in the event's unit. */
    /* These measure the periods of single samples. */
    COLUMN_MAXIMUM,
    COLUMN_PERCENTILE,
    /* These are keys of a sample's context. */
    COLUMN_COMM,
    COLUMN_THREAD,
    COLUMN_PROCESS,
    COLUMN_CPU,
    COLUMN_TIME,
    COLUMN_LABEL,
    /* These are keys of a place in the code, which a caller has too. */
    COLUMN_OBJECT,
    COLUMN_SYMBOL,
    COLUMN_SYMBOL_OFFSET,
    COLUMN_SYMBOL_SIZE,
    COLUMN_SOURCE_LINE,
    COLUMN_SOURCE_FILE,
};

struct column {
    enum column_kind kind;
    const char *name, *title;
    const struct sample_key *key; /* This is for COLUMN_LABEL. */
    unsigned percentile;          /* This is for COLUMN_PERCENTILE. */
    unsigned number; /* If the key has numbers, this is its index among those that do. */
    unsigned label;  /* It is the index among the profile's keys. */
    unsigned slot;   /* It is the index among the keys of the context, or of the place. */
    unsigned width;  /* It comes from -w. With 0, the column fits the rows. */
    bool hidden;     /* The filter leaves the column only one value. */
};

static inline bool column_is_sum(const struct column *column)
{
    return column->kind < COLUMN_COMM;
}

static inline bool column_is_share(const struct column *column)
{
    return column->kind < COLUMN_SAMPLES;
}

static inline enum number_format column_number_format(const struct column *column)
{
    return column->key ? column->key->number : NUMBER_NONE;
}

static inline bool column_is_latency(const struct column *column)
{
    return column->kind == COLUMN_LATENCY || column->kind == COLUMN_CHILDREN_LATENCY;
}

static inline bool column_is_of_place(const struct column *column)
{
    return column->kind >= COLUMN_OBJECT;
}

enum { COLUMNS_MAX = 40 };

struct layout {
    struct column columns[COLUMNS_MAX]; /* They go from left to right. */
    uint8_t order[COLUMNS_MAX];         /* Rows are sorted by the columns in this order. */
    unsigned count, context_keys, place_keys, numbers;
    bool children, has_measures, has_latency;
};

struct layout_spec {
    const char *sort, *fields, *widths; /* They may be NULL. The first two may start with '+'. */
    const char *default_sort;
    bool children, samples, period, amount, cpu_modes;
    bool branches;
    enum { LATENCY_NONE, LATENCY_BESIDE, LATENCY_FIRST } latency;
    bool parent; /* The key `parent` follows the default ones. */
};

struct error *layout_parse(const struct layout_spec *spec, struct layout *out);

/* Returns the first column of that kind, or NULL. */
const struct column *layout_find(const struct layout *layout, enum column_kind kind);

/* Makes a layout use a profile that was counted for another, or says what that lacks. */
struct error *layout_fit(struct layout *layout, const struct profile_options *options);

/* Returns the filter's list of names for a column, or NULL. */
const char *filter_list_for(const struct filter_spec *filter, enum column_kind kind);

/* Asks for what the columns tell apart. Without a time column, `time_quantum` is cleared. */
void layout_request(const struct layout *layout, struct profile_options *options);
