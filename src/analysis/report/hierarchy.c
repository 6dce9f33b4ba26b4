/* Nests rows by their keys. An upper row sums those below it, and has the keys of the first. */
#include "analysis/report/row_builder.h"

enum { GROUP_WORDS = 3 };

unsigned rows_level_column(const struct rows *rows, uint32_t level)
{
    const struct layout *layout = rows->options.layout;
    unsigned i = 0;
    while (column_is_sum(&layout->columns[layout->order[i]]) || level--)
        i++;
    return layout->order[i];
}

static bool add_to_upper_row(struct rows *rows, uint32_t upper, uint32_t row)
{
    size_t count = rows->events.count;
    for (size_t member = 0; member < count; member++) {
        struct row_sums *sums = row_sums(rows, upper, member);
        tally_add(&sums->self, row_sums(rows, row, member)->self);
        sums->kernel += row_sums(rows, row, member)->kernel;
        if (rows->options.layout->has_measures &&
            (!VEC_RESIZE(&rows->measures, rows->sums.count) ||
             !measure_merge(&rows->measures.items[upper * count + member],
                            &rows->measures.items[row * count + member])))
            return false;
    }
    return true;
}

struct error *rows_add_levels(struct rows *rows)
{
    uint32_t lowest_count = (uint32_t)rows->all.count;
    AUTO(tuples) struct tuples groups = {GROUP_WORDS};
    TRY_ALLOC(VEC_RESIZE(&rows->links, lowest_count));
    for (uint32_t row = 0; row < lowest_count; row++) {
        struct row_link link = {NO_ROW};
        for (; link.level + 1 < rows_level_count(rows); link.level++) {
            const struct column *column =
                &rows->options.layout->columns[rows_level_column(rows, link.level)];
            uint64_t words[GROUP_WORDS] = {link.parent, (uintptr_t)row_key(rows, row, column),
                                           row_number(rows, row, column)};
            uint32_t upper = 0;
            TRY_ALLOC(tuples_intern(&groups, words, &upper));
            upper += lowest_count;
            if (upper == rows->all.count)
                TRY_ALLOC(VEC_PUSH(&rows->all, rows->all.items[row]) &&
                          VEC_PUSH(&rows->links, link) &&
                          VEC_RESIZE(&rows->sums, rows->sums.count + rows->events.count));
            TRY_ALLOC(add_to_upper_row(rows, upper, row));
            link.parent = upper;
        }
        rows->links.items[row] = link;
    }
    return NULL;
}

struct error *rows_nest(struct rows *rows)
{
    /* Each list is of the rows below one, and ends with NO_ROW. The last is of the topmost rows. */
    AUTO(vec) u32_vec first_below = {0};
    AUTO(vec) u32_vec next = {0};
    size_t top = rows->all.count;
    TRY_ALLOC(VEC_RESIZE(&first_below, top + 1) && VEC_RESIZE(&next, top));
    VEC_EACH (first, &first_below)
        *first = NO_ROW;
    for (size_t i = rows->shown.count; i--;) {
        uint32_t row = rows->shown.items[i];
        uint32_t *first = &first_below.items[MIN(rows->links.items[row].parent, top)];
        next.items[row] = *first;
        *first = row;
    }
    rows->shown.count = 0;
    for (uint32_t row = first_below.items[top]; row != NO_ROW;) {
        rows->shown.items[rows->shown.count++] = row;
        if (first_below.items[row] != NO_ROW) {
            row = first_below.items[row];
            continue;
        }
        while (next.items[row] == NO_ROW && rows->links.items[row].parent != NO_ROW)
            row = rows->links.items[row].parent;
        row = next.items[row];
    }
    return NULL;
}
