/* What the files that build rows share. */
#pragma once

#include "analysis/report/rows.h"

/* This is the place of a frame that the filters or the zoom hide. */
enum { NO_PLACE = UINT32_MAX };

/* Most rows are the first of their place or of their context key, and thus need no hash table. */
struct first_row {
    uint32_t other_key;
    uint32_t row; /* It is an index plus 1. */
};

struct row_builder {
    struct rows *rows;
    u32_vec member_of_event; /* Each is an index into the rows' events plus 1, or 0. */
    u32_vec key_of_entry;    /* Each is a context key plus 1, or 0 if the entry is left out. */
    u32_vec place_of_site;   /* These two hold an id plus 2, or 1 for NO_PLACE, or 0 so far. */
    u32_vec place_of_function;
    string_vec object_names; /* They go by module. */
    struct table later_rows; /* It leads from a context key and a place to a row plus 1. */
    VEC(struct first_row) first_of_place, first_of_context;
    struct output scratch;
};

struct error *builder_key_entries(struct row_builder *builder);
/* Gives each entry its row, and each row its own sums. */
struct error *builder_sum_entries(struct row_builder *builder);
struct error *builder_find_place(struct row_builder *builder, const struct profile_site *site,
                                 const struct profile_frame *frame, uint32_t *place);
/* Gives the place of a site as a whole: its own function, at the innermost line. */
struct error *builder_site_place(struct row_builder *builder, uint32_t site, uint32_t *place);
struct error *builder_line_text(struct row_builder *builder, const struct profile_site *site,
                                const struct profile_frame *frame, const char **text);
struct error *builder_add_row(struct row_builder *builder, uint32_t context_key, uint32_t place,
                              uint32_t *row);

static inline struct error *builder_row(struct row_builder *builder, uint32_t context_key,
                                        uint32_t place, uint32_t *row)
{
    if (place == NO_PLACE) {
        *row = NO_ROW;
        return NULL;
    }
    struct first_row first = builder->first_of_place.items[place];
    if (!first.row || first.other_key != context_key)
        return builder_add_row(builder, context_key, place, row);
    *row = first.row - 1;
    return NULL;
}

static inline struct profile_frame site_as_one_frame(const struct profile_site *site)
{
    struct profile_frame frame = *site_frame(site, 0);
    frame.function = site->frame.function;
    return frame;
}

bool rows_expand_inlines(const struct rows *rows);
/* Fills `shown` and `keys`. */
struct error *rows_sort(struct rows *rows);
/* Fills the `keys` of every column, for the rows in `shown`. */
struct error *rows_rank_keys(struct rows *rows);
/* For a hierarchy, the first adds the upper rows, and the second puts sorted rows below theirs. */
struct error *rows_add_levels(struct rows *rows);
struct error *rows_nest(struct rows *rows);
