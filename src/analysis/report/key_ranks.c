/* Sorts the distinct keys of each column once, so that rows can be sorted and shown by rank. */
#include "analysis/report/row_builder.h"
#include "base/sort.h"
#include "base/workers.h"

#include <endian.h>

/* Texts are sorted eight bytes at a time, until few are tied or so many words have been equal. */
enum { FEW_TIES = 4, MOST_WORDS = 32, NAMES_PER_TASK = 256, LOOKAHEAD = 8 };

struct ranking {
    enum column_kind kind;
    VEC(struct key_value) values;
    string_vec texts;
    VEC(struct keyed) order; /* Each value is an index in `values`. */
};

static void ranking_cleanup(struct ranking *ranking)
{
    vec_cleanup(&ranking->values);
    vec_cleanup(&ranking->texts);
    vec_cleanup(&ranking->order);
}

/* Numbers, and texts that hold one, go by its value. */
static bool is_numeric(enum column_kind kind)
{
    return kind == COLUMN_TIME || kind == COLUMN_SYMBOL_SIZE || kind == COLUMN_LABEL ||
           kind == COLUMN_SOURCE_LINE;
}

static int compare_keys(const void *first, const void *second, void *context)
{
    const struct ranking *ranking = context;
    size_t a = ((const struct keyed *)first)->value, b = ((const struct keyed *)second)->value;
    if (ranking->kind == COLUMN_SYMBOL)
        return profile_function_compare(ranking->values.items[a].key, ranking->values.items[b].key);
    return (is_numeric(ranking->kind) ? strverscmp : strcmp)(ranking->texts.items[a],
                                                             ranking->texts.items[b]);
}

static bool load_text(void *context, struct keyed *items, size_t count, unsigned depth)
{
    const struct ranking *ranking = context;
    bool has_ended = depth && !(items->key & UINT8_MAX);
    if (has_ended || count <= FEW_TIES || depth == MOST_WORDS || is_numeric(ranking->kind)) {
        qsort_r(items, count, sizeof *items, compare_keys, context);
        return false;
    }
    const char *const *texts = ranking->texts.items;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        const char *text = texts[items[i].value] + depth * sizeof word;
        if (i + LOOKAHEAD < count)
            prefetch(texts[items[i + LOOKAHEAD].value] + depth * sizeof word);
        memcpy(&word, text, strnlen(text, sizeof word));
        items[i].key = be64toh(word);
    }
    return true;
}

/* Demangling is the slow part of sorting, and can be shared out. */
static struct error *find_texts(void *context, UNUSED unsigned worker, size_t task)
{
    struct ranking *ranking = context;
    size_t end = MIN((task + 1) * NAMES_PER_TASK, ranking->values.count);
    for (size_t i = task * NAMES_PER_TASK; i < end; i++) {
        const void *key = ranking->values.items[i].key;
        keys_prefetch(ranking->kind, ranking->values.items + i, end - i);
        ranking->texts.items[i] = ranking->kind == COLUMN_SYMBOL ? profile_function_name(key) : key;
        ranking->order.items[i].value = i;
    }
    return NULL;
}

/* Leaves in the column's `ranks` the index of each used tuple's value, plus 1. */
static struct error *list_values(struct rows *rows, unsigned index, const byte_vec *is_used,
                                 struct ranking *ranking)
{
    const struct column *column = &rows->options.layout->columns[index];
    const struct tuples *tuples = column_tuples(rows, column);
    u32_vec *ranks = &rows->keys[index].ranks;
    AUTO(table) struct table known = {0};
    bool are_distinct = column->kind == COLUMN_SYMBOL && rows->places_are_functions;
    TRY_ALLOC(VEC_RESIZE(ranks, tuples->count) &&
              VEC_RESERVE(&ranking->values, are_distinct ? tuples->count : 0));
    for (uint32_t i = 0; i < tuples->count; i++) {
        uint64_t key = tuples_at(tuples, i)[column->slot];
        if (!is_used->items[i] || (ranks->items[i] = (uint32_t)table_get(&known, key)))
            continue;
        TRY_ALLOC(VEC_PUSH(&ranking->values, (struct key_value){(const void *)(uintptr_t)key}) &&
                  (are_distinct || table_add(&known, key, ranking->values.count)));
        ranks->items[i] = (uint32_t)ranking->values.count;
    }
    return NULL;
}

static struct error *rank_column(struct rows *rows, unsigned index, const byte_vec *is_used)
{
    const struct column *column = &rows->options.layout->columns[index];
    struct column_keys *keys = &rows->keys[index];
    AUTO(ranking) struct ranking ranking = {column->kind};
    AUTO(vec) u32_vec rank_of_value = {0};
    TRY(list_values(rows, index, is_used, &ranking));
    size_t count = ranking.values.count;
    TRY_ALLOC(VEC_RESIZE(&ranking.texts, count) && VEC_RESIZE(&ranking.order, count) &&
              VEC_RESIZE(&rank_of_value, count + 1) && VEC_RESIZE(&keys->sorted, count));
    TRY(workers_run(column->kind == COLUMN_SYMBOL ? rows->profile->workers : 1,
                    howmany(count, NAMES_PER_TASK), find_texts, &ranking));
    TRY_ALLOC(sort_ties(ranking.order.items, count, 0, load_text, &ranking));
    for (uint32_t rank = 0; rank < count; rank++) {
        keys->sorted.items[rank] = ranking.values.items[ranking.order.items[rank].value];
        rank_of_value.items[ranking.order.items[rank].value + 1] = rank;
    }
    VEC_EACH (rank, &keys->ranks)
        *rank = rank_of_value.items[*rank];
    for (size_t i = 0; column_number_format(column) && i < rows->shown.count; i++) {
        uint32_t row = rows->shown.items[i];
        uint64_t *largest = &keys->sorted.items[row_rank(rows, row, index)].largest_number;
        *largest = MAX(*largest, row_number(rows, row, column));
    }
    return NULL;
}

struct error *rows_rank_keys(struct rows *rows)
{
    const struct layout *layout = rows->options.layout;
    AUTO(vec) byte_vec used_contexts = {0};
    AUTO(vec) byte_vec used_places = {0};
    TRY_ALLOC(VEC_RESIZE(&used_contexts, rows->context_keys.count) &&
              VEC_RESIZE(&used_places, rows->place_keys.count));
    VEC_EACH (row, &rows->shown) {
        used_contexts.items[row_tuple(rows, *row, &(struct column){COLUMN_LABEL})] = true;
        used_places.items[rows->all.items[*row].place_key] = true;
    }
    for (unsigned i = 0; i < layout->count; i++)
        if (!column_is_sum(&layout->columns[i]))
            TRY(rank_column(
                rows, i, column_is_of_place(&layout->columns[i]) ? &used_places : &used_contexts));
    return NULL;
}
