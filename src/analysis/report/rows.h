/* A report's rows: a profile's entries for one event or group, summed by the layout's keys. */
#pragma once

#include "analysis/profile/tuples.h"
#include "analysis/report/layout.h"
#include "base/intern.h"

enum inlining {
    INLINING_UNWOUND, /* in stacks that were unwound with DWARF, as in perf */
    INLINING_NONE,
    INLINING_ALL,
};

/* What tells two frames of a call graph apart. */
enum graph_key { GRAPH_BY_FUNCTION, GRAPH_BY_LINE, GRAPH_BY_ADDRESS };

/* Narrows the rows without counting the samples again. Zeroed shows all. */
struct zoom {
    const char *comm; /* one of the profile's own */
    bool by_thread;
    int32_t tid;
    const struct profile_module *module;
    const char *search; /* a part of a function's name */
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
    bool relative;     /* shares are of what the filters and the zoom leave */
    bool equal_events; /* a row goes by its largest share, and not by the first event's */
    bool whole_paths, whole_source_paths, nanoseconds;
};

/* A row's sums for one event. */
struct row_sums {
    struct tally self;
    uint64_t children, kernel;       /* periods */
    uint32_t first_call, first_leaf; /* in the call tree, or 0 */
};

struct row {
    uint32_t context_key, place_key;
    uint32_t depth; /* the least at which it is called, so that a caller sorts above its callee */
};

enum { NO_ROW = UINT32_MAX };

struct rows {
    const struct profile *profile;
    struct rows_options options;
    u32_vec events;           /* of the profile; several for a group */
    VEC(struct tally) totals; /* for each of them, what shares are taken of */
    VEC(struct row) all;
    VEC(struct row_sums) sums; /* for each row, those of each event */
    u32_vec shown;             /* indices into `all`, sorted */
    u32_vec of_entry; /* the row that each of the profile's entries is the self of, or NO_ROW */
    struct tuples context_keys, place_keys; /* a text for each key; a function for COLUMN_SYMBOL */
    struct interner texts;
    struct call_tree *calls; /* NULL without graphs or children */
};

/*
 * The events of the `index`th table of a report: one, or a group. Those with no samples are left
 * out, and `events` is empty past the last table. `all_together` makes one group of all.
 */
struct error *rows_choose_events(const struct profile *profile, bool groups, bool all_together,
                                 size_t index, u32_vec *events);

/* If not, the profile may be of `whole_functions`. */
bool rows_need_addresses(const struct rows_options *options, bool has_user_stacks);

/* May add sources to the profile. The rows are valid until it is next added to or decayed. */
struct error *rows_new(struct profile *profile, const u32_vec *events,
                       const struct rows_options *options, struct rows **out);
void rows_free(struct rows *rows);
DEFINE_CLEANUP(rows, rows_free)

static inline struct row_sums *row_sums(const struct rows *rows, uint32_t row, size_t member)
{
    return &rows->sums.items[row * rows->events.count + member];
}

/* A period, or a number of samples. */
uint64_t row_value(const struct rows *rows, uint32_t row, size_t member, enum column_kind kind);
/* The period that a row stands for: with its callees if the report has children. */
uint64_t row_weight(const struct rows *rows, uint32_t row, size_t member);

double row_percent(const struct rows *rows, uint32_t row, size_t member);

/* The event that a row goes by: the first that it has samples of, but see `equal_events`. */
size_t row_main_member(const struct rows *rows, uint32_t row);

static inline double percent_of(uint64_t part, uint64_t whole)
{
    return whole ? 100 * (double)part / (double)whole : 0;
}

/* A key column's text, or its function for COLUMN_SYMBOL. Equal keys are one pointer. */
static inline const void *row_key(const struct rows *rows, uint32_t row,
                                  const struct column *column)
{
    const struct row *at = &rows->all.items[row];
    const uint64_t *words = column_is_of_place(column)
                                ? tuples_at(&rows->place_keys, at->place_key)
                                : tuples_at(&rows->context_keys, at->context_key);
    return (const void *)(uintptr_t)words[column->slot];
}

/* The text of a key column. For COLUMN_SYMBOL it is only the function's name. Thread-safe. */
const char *row_text(const struct rows *rows, uint32_t row, const struct column *column);
/* NULL if the rows are not by symbol. */
const struct profile_function *row_function(const struct rows *rows, uint32_t row);
