/* Choosing the rows to show, and sorting them. */
#include "analysis/report/graph.h"
#include "analysis/report/row_builder.h"
#include "base/sort.h"
#include "base/workers.h"

#include <endian.h>

enum { ROWS_PER_TASK = 256, QUICK_KEYS = 3, NAME_WORDS = 3, LOOKAHEAD = 8 };

static bool is_large_enough(const struct rows *rows, uint32_t row)
{
    for (size_t i = 0; i < rows->events.count; i++)
        if (row_percent(rows, row, i) >= rows->options.percent_limit &&
            row_sums(rows, row, i)->self.samples >= rows->options.least_samples)
            return true;
    return false;
}

/* Numbers, and texts that start with one, go by its value. */
static int compare_texts(enum column_kind kind, const char *a, const char *b)
{
    bool is_numeric = kind == COLUMN_TIME || kind == COLUMN_SYMBOL_SIZE || kind == COLUMN_LABEL ||
                      kind == COLUMN_SOURCE_LINE;
    return is_numeric ? strverscmp(a, b) : strcmp(a, b);
}

static int compare_column(const struct rows *rows, const struct column *column, uint32_t a,
                          uint32_t b)
{
    if (!column_is_sum(column)) {
        const void *first = row_key(rows, a, column);
        const void *second = row_key(rows, b, column);
        if (first == second)
            return 0;
        return column->kind == COLUMN_SYMBOL ? profile_function_compare(first, second)
                                             : compare_texts(column->kind, first, second);
    }
    for (size_t i = 0; i < rows->events.count; i++) {
        uint64_t first = row_value(rows, a, i, column->kind);
        uint64_t second = row_value(rows, b, i, column->kind);
        if (first != second)
            return COMPARE(second, first);
    }
    return column->kind == COLUMN_CHILDREN
               ? COMPARE(rows->all.items[a].depth, rows->all.items[b].depth)
               : 0;
}

struct tie_job {
    struct rows *rows;
    unsigned first_key; /* in the layout's order; the sums before it are sorted by already */
    u32_vec starts;     /* of runs that can be sorted apart, and the end of the last */
};

/* A row with the texts of its first keys at hand, so that comparing seldom leaves the cache. */
struct tie {
    const char *texts[QUICK_KEYS];
    uint64_t name_start[NAME_WORDS]; /* of the symbol, as numbers that sort as its bytes do */
    uint32_t row;
};

static const struct column *key_column(const struct tie_job *job, unsigned index)
{
    const struct layout *layout = job->rows->options.layout;
    index += job->first_key;
    return index < layout->count ? &layout->columns[layout->order[index]] : NULL;
}

static int compare_ties(const void *first, const void *second, void *context)
{
    const struct tie_job *job = context;
    const struct tie *a = first;
    const struct tie *b = second;
    const struct column *column = NULL;
    int order = 0;
    for (unsigned i = 0; !order && (column = key_column(job, i)); i++) {
        bool is_at_hand = i < QUICK_KEYS && a->texts[i];
        for (unsigned word = 0; is_at_hand && column->kind == COLUMN_SYMBOL && word < NAME_WORDS;
             word++)
            if (a->name_start[word] != b->name_start[word])
                return COMPARE(a->name_start[word], b->name_start[word]);
        if (is_at_hand && a->texts[i] != b->texts[i])
            order = compare_texts(column->kind, a->texts[i], b->texts[i]);
        if (!order && (!is_at_hand || column->kind == COLUMN_SYMBOL))
            order = compare_column(job->rows, column, a->row, b->row);
    }
    return order;
}

/* Demangling is the slow part of sorting, and can be shared out. */
static struct error *name_functions(void *context, UNUSED unsigned worker, size_t task)
{
    const struct rows *rows = context;
    const struct column *symbol = layout_find(rows->options.layout, COLUMN_SYMBOL);
    size_t end = MIN((task + 1) * ROWS_PER_TASK, rows->shown.count);
    for (size_t i = task * ROWS_PER_TASK; symbol && i < end; i++)
        TRY_ALLOC(row_text(rows, rows->shown.items[i], symbol));
    return NULL;
}

static void copy_name_starts(struct tie *ties, size_t count, unsigned key)
{
    for (size_t i = 0; i < count; i++) {
        if (i + LOOKAHEAD < count)
            prefetch(ties[i + LOOKAHEAD].texts[key]);
        uint64_t *start = ties[i].name_start;
        memcpy(start, ties[i].texts[key], strnlen(ties[i].texts[key], sizeof ties->name_start));
        for (unsigned word = 0; word < NAME_WORDS; word++)
            start[word] = be64toh(start[word]);
    }
}

static struct error *sort_ties(void *context, UNUSED unsigned worker, size_t task)
{
    const struct tie_job *job = context;
    uint32_t *rows = job->rows->shown.items + job->starts.items[task];
    size_t count = job->starts.items[task + 1] - job->starts.items[task];
    if (count == 1)
        return NULL;
    AUTO(heap) struct tie *ties = calloc(count, sizeof *ties);
    TRY_ALLOC(ties);
    for (unsigned key = 0; key < QUICK_KEYS; key++) {
        const struct column *column = key_column(job, key);
        for (size_t i = 0; column && !column_is_sum(column) && i < count; i++)
            ties[i].texts[key] = row_text(job->rows, rows[i], column);
        if (column && column->kind == COLUMN_SYMBOL)
            copy_name_starts(ties, count, key);
    }
    for (size_t i = 0; i < count; i++)
        ties[i].row = rows[i];
    qsort_r(ties, count, sizeof *ties, compare_ties, context);
    for (size_t i = 0; i < count; i++)
        rows[i] = ties[i].row;
    return NULL;
}

typedef VEC(struct keyed) keyed_vec;

/* A stable pass that puts larger values first. The member past the last stands for the depth. */
static bool sort_by_sum(const struct rows *rows, enum column_kind kind, size_t member,
                        keyed_vec *order)
{
    uint64_t largest = 0;
    VEC_EACH (item, order) {
        uint32_t row = (uint32_t)item->value;
        item->key = member < rows->events.count ? row_value(rows, row, member, kind)
                                                : ~rows->all.items[row].depth;
        largest = MAX(largest, item->key);
    }
    VEC_EACH (item, order)
        item->key = largest - item->key;
    return sort_keyed(order->items, order->count);
}

static bool sort_by_largest_share(const struct rows *rows, keyed_vec *order)
{
    VEC_EACH (item, order) {
        uint32_t row = (uint32_t)item->value;
        item->key =
            ~share_of_period(UINT32_MAX, row_percent(rows, row, row_main_member(rows, row)));
    }
    return sort_keyed(order->items, order->count);
}

static bool sums_differ(const struct tie_job *job, uint32_t a, uint32_t b)
{
    const struct layout *layout = job->rows->options.layout;
    for (unsigned i = 0; i < job->first_key; i++)
        if (compare_column(job->rows, &layout->columns[layout->order[i]], a, b))
            return true;
    return false;
}

/* Sorting by the leading sums leaves only short runs of ties whose names must be compared. */
static struct error *sort_by_sums(struct tie_job *job)
{
    struct rows *rows = job->rows;
    const struct layout *layout = rows->options.layout;
    while (job->first_key < layout->count &&
           column_is_sum(&layout->columns[layout->order[job->first_key]]))
        job->first_key++;
    AUTO(vec) keyed_vec order = {0};
    TRY_ALLOC(VEC_RESERVE(&order, rows->shown.count));
    VEC_EACH (row, &rows->shown)
        order.items[order.count++].value = *row;
    for (unsigned i = job->first_key; i--;) {
        enum column_kind kind = layout->columns[layout->order[i]].kind;
        for (size_t member = rows->events.count + (kind == COLUMN_CHILDREN); member--;)
            TRY_ALLOC(sort_by_sum(rows, kind, member, &order));
    }
    if (rows->options.equal_events && column_is_share(&layout->columns[layout->order[0]]))
        TRY_ALLOC(sort_by_largest_share(rows, &order));
    for (uint32_t i = 0; i < order.count; i++) {
        rows->shown.items[i] = (uint32_t)order.items[i].value;
        if (!i || sums_differ(job, rows->shown.items[i - 1], rows->shown.items[i]))
            TRY_ALLOC(VEC_PUSH(&job->starts, i));
    }
    TRY_ALLOC(VEC_PUSH(&job->starts, (uint32_t)order.count));
    return NULL;
}

struct error *rows_sort(struct rows *rows)
{
    for (uint32_t row = 0; row < rows->all.count; row++)
        if (is_large_enough(rows, row))
            TRY_ALLOC(VEC_PUSH(&rows->shown, row));
    size_t tasks = howmany(rows->shown.count, ROWS_PER_TASK);
    unsigned workers = (unsigned)MIN(rows->profile->workers, MAX(tasks, 1));
    TRY(workers_run(workers, tasks, name_functions, rows));
    struct tie_job job = {.rows = rows};
    struct error *error = sort_by_sums(&job);
    if (!error)
        error = workers_run(workers, job.starts.count - 1, sort_ties, &job);
    vec_cleanup(&job.starts);
    return error;
}
