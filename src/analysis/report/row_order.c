/* Chooses the rows to show, and sorts them by packing what each is ordered by into a few words. */
#include "analysis/report/graph.h"
#include "analysis/report/row_builder.h"
#include "base/sort.h"
#include "base/workers.h"

enum { ROWS_PER_TASK = 16384, WORD_BITS = 64 };

enum field_kind { FIELD_LARGEST_SHARE, FIELD_SUM, FIELD_DEPTH, FIELD_RANK, FIELD_NUMBER };

/* One thing that rows are ordered by, and its place in their words. */
struct field {
    enum field_kind kind;
    unsigned column;
    size_t member;
    uint64_t mask;
    unsigned word, shift;
};

struct sorter {
    struct rows *rows;
    VEC(struct field) fields; /* The most significant comes first. */
    unsigned word_count, free_bits;
    u64_vec words;           /* They lie row by row, as the rows first did in `shown`. */
    VEC(struct keyed) order; /* Each value is a row and such a position. */
    u32_vec starts;          /* They cut `order` into tasks, between ties. The end comes last. */
};

static void sorter_cleanup(struct sorter *sorter)
{
    vec_cleanup(&sorter->fields);
    vec_cleanup(&sorter->words);
    vec_cleanup(&sorter->order);
    vec_cleanup(&sorter->starts);
}

static bool is_large_enough(const struct rows *rows, uint32_t row)
{
    if (!rows->options.percent_limit && !rows->options.least_samples)
        return true;
    for (size_t i = 0; i < rows->events.count; i++)
        if (row_percent(rows, row, i) >= rows->options.percent_limit &&
            row_sums(rows, row, i)->self.samples >= rows->options.least_samples)
            return true;
    return false;
}

static inline uint64_t field_value(const struct rows *rows, const struct field *field, uint32_t row)
{
    const struct column *column = &rows->options.layout->columns[field->column];
    switch (field->kind) {
    case FIELD_LARGEST_SHARE:
        return share_of_period(UINT32_MAX, row_percent(rows, row, row_main_member(rows, row)));
    case FIELD_SUM:
        return row_value(rows, row, field->member, column);
    case FIELD_DEPTH:
        return rows->all.items[row].depth;
    case FIELD_RANK:
        return row_rank(rows, row, field->column);
    default:
        return row_number(rows, row, column);
    }
}

static uint64_t field_bound(const struct rows *rows, const struct field *field)
{
    const struct column_keys *keys = &rows->keys[field->column];
    uint64_t bound = field->kind == FIELD_RANK ? keys->sorted.count - 1 : 0;
    if (field->kind == FIELD_NUMBER) {
        VEC_EACH (value, &keys->sorted)
            bound |= value->largest_number;
    } else if (field->kind != FIELD_RANK) {
        VEC_EACH (row, &rows->shown)
            bound |= field_value(rows, field, *row);
    }
    return bound;
}

static bool add_field(struct sorter *sorter, struct field field)
{
    uint64_t bound = field_bound(sorter->rows, &field);
    if (!bound)
        return true;
    unsigned bits = WORD_BITS - (unsigned)__builtin_clzll(bound);
    if (bits > sorter->free_bits) {
        sorter->word_count++;
        sorter->free_bits = WORD_BITS;
    }
    field.mask = UINT64_MAX >> (WORD_BITS - bits);
    field.word = sorter->word_count - 1;
    field.shift = sorter->free_bits -= bits;
    return VEC_PUSH(&sorter->fields, field);
}

static bool add_sum_fields(struct sorter *sorter, unsigned column)
{
    const struct rows *rows = sorter->rows;
    size_t leading =
        rows->options.leading_member < rows->events.count ? rows->options.leading_member : 0;
    bool done = add_field(sorter, (struct field){FIELD_SUM, column, leading});
    for (size_t member = 0; member < rows->events.count; member++)
        done = done &&
               (member == leading || add_field(sorter, (struct field){FIELD_SUM, column, member}));
    return done && (rows->options.layout->columns[column].kind != COLUMN_CHILDREN ||
                    add_field(sorter, (struct field){FIELD_DEPTH}));
}

static bool choose_fields(struct sorter *sorter)
{
    const struct layout *layout = sorter->rows->options.layout;
    bool done = !sorter->rows->options.equal_events ||
                !column_is_share(&layout->columns[layout->order[0]]) ||
                add_field(sorter, (struct field){FIELD_LARGEST_SHARE});
    for (unsigned i = 0; done && i < layout->count; i++) {
        unsigned column = layout->order[i];
        done = column_is_sum(&layout->columns[column])
                   ? add_sum_fields(sorter, column)
                   : add_field(sorter, (struct field){FIELD_RANK, column}) &&
                         add_field(sorter, (struct field){FIELD_NUMBER, column});
    }
    return done;
}

static struct error *pack_rows(void *context, UNUSED unsigned worker, size_t task)
{
    const struct sorter *sorter = context;
    const struct rows *rows = sorter->rows;
    size_t start = task * ROWS_PER_TASK, end = MIN(start + ROWS_PER_TASK, rows->shown.count);
    size_t width = sorter->word_count;
    uint64_t *words = sorter->words.items;
    memset(words + start * width, 0, (end - start) * width * sizeof *words);
    VEC_EACH (each, &sorter->fields) {
        const struct field field = *each;
        uint64_t reversal = field.kind <= FIELD_SUM ? field.mask : 0;
        for (size_t i = start; i < end; i++)
            words[i * width + field.word] |=
                (field_value(rows, &field, rows->shown.items[i]) ^ reversal) << field.shift;
    }
    for (size_t i = start; i < end; i++)
        sorter->order.items[i] =
            (struct keyed){words[i * width], pack_pair(rows->shown.items[i], (uint32_t)i)};
    return NULL;
}

static bool load_word(void *context, struct keyed *items, size_t count, unsigned depth)
{
    const struct sorter *sorter = context;
    for (size_t i = 0; depth < sorter->word_count && i < count; i++)
        items[i].key =
            sorter->words.items[(size_t)pair_low(items[i].value) * sorter->word_count + depth];
    return depth < sorter->word_count;
}

static struct error *finish_sorting(void *context, UNUSED unsigned worker, size_t task)
{
    const struct sorter *sorter = context;
    size_t start = sorter->starts.items[task], end = sorter->starts.items[task + 1];
    struct keyed *order = sorter->order.items;
    for (size_t i = start; sorter->word_count > 1 && i < end; i++)
        prefetch(&sorter->words.items[(size_t)pair_low(order[i].value) * sorter->word_count + 1]);
    TRY_ALLOC(sort_ties(order + start, end - start, 1, load_word, context));
    for (size_t i = start; i < end; i++)
        sorter->rows->shown.items[i] = pair_high(order[i].value);
    return NULL;
}

struct error *rows_sort(struct rows *rows)
{
    AUTO(sorter) struct sorter sorter = {rows, .word_count = 1, .free_bits = WORD_BITS};
    TRY_ALLOC(VEC_RESERVE(&rows->shown, rows->all.count));
    for (uint32_t row = 0; row < rows->all.count; row++)
        if (is_large_enough(rows, row))
            rows->shown.items[rows->shown.count++] = row;
    size_t count = rows->shown.count;
    if (!count)
        return NULL;
    TRY(rows_rank_keys(rows));
    TRY_ALLOC(choose_fields(&sorter) && VEC_RESERVE(&sorter.words, count * sorter.word_count) &&
              VEC_RESERVE(&sorter.order, count));
    unsigned workers = rows->profile->workers;
    TRY(workers_run(workers, howmany(count, ROWS_PER_TASK), pack_rows, &sorter));
    const struct keyed *order = sorter.order.items;
    TRY_ALLOC(sort_keyed(sorter.order.items, count) && VEC_PUSH(&sorter.starts, 0));
    for (size_t end = 0; end < count;) {
        end = MIN(end + ROWS_PER_TASK, count);
        while (end < count && order[end].key == order[end - 1].key)
            end++;
        TRY_ALLOC(VEC_PUSH(&sorter.starts, (uint32_t)end));
    }
    return workers_run(workers, sorter.starts.count - 1, finish_sorting, &sorter);
}
