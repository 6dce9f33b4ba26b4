/* A report's rows: a profile's entries for one event or group, summed by the layout's keys. */
#pragma once

#include "analysis/profile/tuples.h"
#include "analysis/report/layout.h"
#include "base/intern.h"

enum inlining {
    INLINING_UNWOUND, /* As in perf, only unwound stacks show inlined functions. */
    INLINING_NONE,
    INLINING_ALL,
};

/* What tells two frames of a call graph apart. */
enum graph_key { GRAPH_BY_FUNCTION, GRAPH_BY_LINE, GRAPH_BY_ADDRESS };

/* A zoom narrows the rows without counting the samples again. A zeroed one shows all. */
struct zoom {
    const char *comm; /* It must be one of the profile's own strings. */
    bool by_thread;
    int32_t tid;
    const struct profile_module *module;
    const char *search; /* It is a part of a function's name. */
    bool hide_kernel, hide_user, hide_unnamed;
};

struct rows_options {
    const struct layout *layout;
    struct zoom zoom;
    enum inlining inlining;
    bool graphs;
    enum graph_key graph_key;
    double percent_limit;
    uint64_t least_samples;
    bool relative;         /* Shares are of what the filters and the zoom leave. */
    bool equal_events;     /* A row goes by its largest share, and not by the first event's. */
    bool hierarchy;        /* Each row comes below one that sums all with the same earlier keys. */
    size_t leading_member; /* Rows are sorted by this event of a group before the others. */
    bool whole_paths, whole_source_paths, nanoseconds;
};

/* A row's sums for one event. */
struct row_sums {
    struct tally self;
    uint64_t children, kernel;       /* They are periods. */
    uint32_t first_call, first_leaf; /* They are in the call tree, or 0. */
};

struct row {
    uint32_t context_key, place_key;
    /* It is the least depth of its calls, so that a caller sorts above its callee. */
    uint32_t depth;
};

enum { NO_ROW = UINT32_MAX };

/* A distinct key of one column. */
struct key_value {
    const void *key;
    uint64_t largest_number; /* It is the largest that goes with this key, plus 1, or 0. */
};

/* A loop over keys calls this with those that are left, since a name is three loads away. */
static inline void keys_prefetch(enum column_kind kind, const struct key_value *keys, size_t count)
{
    enum { STEP = 5 };
    if (kind != COLUMN_SYMBOL || count <= 3 * STEP)
        return;
    const struct profile_function *near = keys[STEP].key, *far = keys[2 * STEP].key;
    prefetch(keys[3 * STEP].key);
    prefetch(far->symbol);
    prefetch(near->text ? near->text : near->symbol->raw_name);
}

/* The keys that one column has among the sorted rows. */
struct column_keys {
    VEC(struct key_value) sorted;
    u32_vec ranks; /* For each of the context keys or place keys, this is an index in `sorted`. */
};

/* A row's position in a hierarchy. Its level is the number of rows above it. */
struct row_link {
    uint32_t parent, level;
};

struct rows {
    const struct profile *profile;
    struct rows_options options;
    bool places_are_functions;
    u32_vec events;           /* They are indices in the profile. A group has several. */
    VEC(struct tally) totals; /* Each event's shares are taken of its total here. */
    VEC(struct row) all;
    VEC(struct row_sums) sums; /* Each row has one for each event. */
    u32_vec shown;             /* These are indices into `all`, in sorted order. */
    u32_vec of_entry; /* It holds the row whose self each of the profile's entries is, or NO_ROW. */
    /* Each key is a text, or a function for COLUMN_SYMBOL. */
    struct tuples context_keys, place_keys;
    /* If the layout has numbers, a row's `context_key` is here: a context key and those numbers. */
    struct tuples numbered_keys;
    struct column_keys keys[COLUMNS_MAX];
    VEC(struct measure) measures; /* If the layout has measures, they lie as the sums do. */
    VEC(struct row_link) links;   /* With `hierarchy`, each row has one. */
    struct interner texts;
    /* These are the same rows weighed by latency, or NULL. Use only their sums. */
    struct rows *latency;
    struct call_tree *calls; /* It is NULL without graphs or children. */
};

/* This says which events share a table. */
struct event_grouping {
    bool groups;       /* The events of a recorded group do. */
    bool all_together; /* All events do. */
    bool skip_empty;   /* One with no samples is left out of its group. */
};

/* Gives the events of the `index`th table that has samples, or none past the last. */
struct error *rows_choose_events(const struct profile *profile, struct event_grouping grouping,
                                 size_t index, u32_vec *events);

/* If not, the profile may be of `whole_functions`. */
bool rows_need_addresses(const struct rows_options *options, bool has_user_stacks);
/* Returns true if they need them for more than to find the inlined functions. */
bool rows_show_addresses(const struct rows_options *options);

/* This may add sources to the profile. The rows are valid until it is next added to or decayed. */
struct error *rows_new(struct profile *profile, const u32_vec *events,
                       const struct rows_options *options, struct rows **out);
void rows_free(struct rows *rows);
DEFINE_CLEANUP(rows, rows_free)

static inline struct row_sums *row_sums(const struct rows *rows, uint32_t row, size_t member)
{
    return &rows->sums.items[row * rows->events.count + member];
}

/* Returns what a column of sums shows: a period, or a number of samples. */
uint64_t row_value(const struct rows *rows, uint32_t row, size_t member,
                   const struct column *column);
/* Returns what a column of shares shows, in percent. */
double row_share(const struct rows *rows, uint32_t row, size_t member, const struct column *column);
/* Returns the period that a row stands for, with its callees if the report has children. */
uint64_t row_weight(const struct rows *rows, uint32_t row, size_t member);

double row_percent(const struct rows *rows, uint32_t row, size_t member);

/*
 * Returns the event that a row goes by: the first that it has samples of, but see `equal_events`.
 */
size_t row_main_member(const struct rows *rows, uint32_t row);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

/* Returns the index of the row's context key or place key, whichever the column is part of. */
static inline uint32_t row_tuple(const struct rows *rows, uint32_t row, const struct column *column)
{
    const struct row *at = &rows->all.items[row];
    if (column_is_of_place(column))
        return at->place_key;
    return rows->numbered_keys.width ? (uint32_t)*tuples_at(&rows->numbered_keys, at->context_key)
                                     : at->context_key;
}

static inline const struct tuples *column_tuples(const struct rows *rows,
                                                 const struct column *column)
{
    return column_is_of_place(column) ? &rows->place_keys : &rows->context_keys;
}

/* Returns a key column's text, or its function for COLUMN_SYMBOL. Equal keys are one pointer. */
static inline const void *row_key(const struct rows *rows, uint32_t row,
                                  const struct column *column)
{
    const uint64_t *words = tuples_at(column_tuples(rows, column), row_tuple(rows, row, column));
    return (const void *)(uintptr_t)words[column->slot];
}

/* Returns the number that follows a key's text, plus 1, or else 0. */
static inline uint64_t row_number(const struct rows *rows, uint32_t row,
                                  const struct column *column)
{
    return column_number_format(column)
               ? tuples_at(&rows->numbered_keys,
                           rows->all.items[row].context_key)[1 + column->number]
               : 0;
}

/* Returns where the key of a row that is shown lies among the `sorted` keys of column `index`. */
static inline uint32_t row_rank(const struct rows *rows, uint32_t row, unsigned index)
{
    return rows->keys[index]
        .ranks.items[row_tuple(rows, row, &rows->options.layout->columns[index])];
}

/* Returns the index of the key column that tells apart the rows of one level of a hierarchy. */
unsigned rows_level_column(const struct rows *rows, uint32_t level);

static inline uint32_t rows_level_count(const struct rows *rows)
{
    return rows->options.layout->context_keys + rows->options.layout->place_keys;
}

/* Returns NULL if the rows are not by symbol. */
const struct profile_function *row_function(const struct rows *rows, uint32_t row);
