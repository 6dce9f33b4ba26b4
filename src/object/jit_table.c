/*
 * What lay where and when. The entries' bounds cut memory into spans, which are the leaves of a
 * segment tree. An entry is listed in the few nodes that tile its range, so however entries
 * overlap, building takes n log n, and those that cover an address are on one path to the root.
 */
#include "base/sort.h"
#include "object/jit.h"

enum {
    ENTRY_LIMIT = 1 << 25, /* so that the lists' total length fits in 32 bits */
    RIVALS_COMPARED = 256, /* in each node, when looking for another name */
};

struct jit_table {
    const struct jit_entry *entries;
    struct keyed *by_time; /* `since` and the index; a place in this order is a rank */
    size_t count;
    uint64_t *bounds; /* leaf i is node `leaves` + i, and starts at bounds[i] */
    size_t leaves;
    uint32_t *list_starts; /* node i lists ranks[list_starts[i]] up to the next node's, ascending */
    uint32_t *ranks;
};

void jit_table_free(struct jit_table *table)
{
    if (!table)
        return;
    free(table->by_time);
    free(table->bounds);
    free(table->list_starts);
    free(table->ranks);
    free(table);
}

static const struct jit_entry *ranked(const struct jit_table *table, size_t rank)
{
    return &table->entries[table->by_time[rank].value];
}

/* Sets `edges[2 * rank]` and the next to the leaves where an entry starts and ends. */
static struct error *cut_into_leaves(struct jit_table *table, uint32_t *edges)
{
    size_t count = 2 * table->count;
    AUTO(heap) struct keyed *points = calloc(count + 1, sizeof *points);
    TRY_ALLOC(points);
    for (size_t rank = 0; rank < table->count; rank++) {
        const struct jit_entry *entry = ranked(table, rank);
        uint64_t end = entry->start + MIN(entry->size, UINT64_MAX - entry->start);
        points[2 * rank] = (struct keyed){entry->start, 2 * rank};
        points[2 * rank + 1] = (struct keyed){end, 2 * rank + 1};
    }
    TRY_ALLOC(sort_keyed(points, count));
    TRY_ALLOC(table->bounds = calloc(count + 1, sizeof *table->bounds));
    for (size_t i = 0; i < count; i++) {
        if (!i || points[i].key != points[i - 1].key)
            table->bounds[table->leaves++] = points[i].key;
        edges[points[i].value] = (uint32_t)table->leaves - 1;
    }
    return NULL;
}

/* Counts while there are no lists yet; then fills each list from its end. */
static void add_to_node(struct jit_table *table, size_t node, size_t rank)
{
    if (table->ranks)
        table->ranks[--table->list_starts[node]] = (uint32_t)rank;
    else
        table->list_starts[node]++;
}

static void add_entries(struct jit_table *table, const uint32_t *edges)
{
    for (size_t rank = table->count; rank--;) {
        size_t low = table->leaves + edges[2 * rank];
        size_t high = table->leaves + edges[2 * rank + 1];
        for (; low < high; low /= 2, high /= 2) {
            if (low % 2)
                add_to_node(table, low++, rank);
            if (high % 2)
                add_to_node(table, --high, rank);
        }
    }
}

static struct error *fill(struct jit_table *table)
{
    TRY_ALLOC(table->by_time = calloc(table->count + 1, sizeof *table->by_time));
    for (size_t i = 0; i < table->count; i++)
        table->by_time[i] = (struct keyed){table->entries[i].since, i};
    TRY_ALLOC(sort_keyed(table->by_time, table->count));

    AUTO(heap) uint32_t *edges = calloc(2 * table->count + 1, sizeof *edges);
    TRY_ALLOC(edges);
    TRY(cut_into_leaves(table, edges));

    size_t nodes = 2 * table->leaves;
    TRY_ALLOC(table->list_starts = calloc(nodes + 1, sizeof *table->list_starts));
    add_entries(table, edges);
    for (size_t node = 1; node <= nodes; node++)
        table->list_starts[node] += table->list_starts[node - 1];
    TRY_ALLOC(table->ranks = calloc((size_t)table->list_starts[nodes] + 1, sizeof *table->ranks));
    add_entries(table, edges);
    return NULL;
}

struct error *jit_table_build(const struct jit_entry *entries, size_t count, struct jit_table **out)
{
    if (count > ENTRY_LIMIT)
        return error_new(ERROR_LIMIT, "%zu pieces of generated code are over the limit of %d",
                         count, ENTRY_LIMIT);
    struct jit_table *table = calloc(1, sizeof *table);
    TRY_ALLOC(table);
    *table = (struct jit_table){.entries = entries, .count = count};
    struct error *error = fill(table);
    if (error)
        jit_table_free(table);
    else
        *out = table;
    return error;
}

/* The place in `ranks` of the first of a node's entries that was announced after `time`. */
static size_t first_after(const struct jit_table *table, size_t node, uint64_t time)
{
    size_t low = table->list_starts[node];
    for (size_t high = table->list_starts[node + 1]; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->by_time[table->ranks[middle]].key <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The entries over a leaf that were announced just before and just after a time; NULL for none. */
struct neighbours {
    const struct jit_entry *before, *after;
};

static struct neighbours neighbours_at(const struct jit_table *table, size_t leaf, uint64_t time)
{
    size_t before_plus_one = 0;
    size_t after = SIZE_MAX;
    for (size_t node = leaf; node; node /= 2) {
        size_t split = first_after(table, node, time);
        if (split > table->list_starts[node])
            before_plus_one = MAX(before_plus_one, (size_t)table->ranks[split - 1] + 1);
        if (split < table->list_starts[node + 1])
            after = MIN(after, table->ranks[split]);
    }
    return (struct neighbours){before_plus_one ? ranked(table, before_plus_one - 1) : NULL,
                               after < SIZE_MAX ? ranked(table, after) : NULL};
}

static bool has_rival(const struct jit_table *table, size_t leaf, const struct jit_entry *entry)
{
    for (size_t node = leaf; node; node /= 2) {
        size_t split = first_after(table, node, entry->since);
        for (size_t at = split; at > table->list_starts[node] && split - at < RIVALS_COMPARED;
             at--) {
            const struct jit_entry *other = ranked(table, table->ranks[at - 1]);
            if (other->since != entry->since)
                break;
            if (other != entry && other->name && strcmp(other->name, entry->name) != 0)
                return true;
        }
    }
    return false;
}

static bool changes_name(const struct jit_table *table, size_t leaf, const struct jit_entry *old,
                         const struct jit_entry *new)
{
    return old && old->name && new->name &&
           (strcmp(old->name, new->name) != 0 || has_rival(table, leaf, new));
}

/* Marks a match at a time that is within the margin of the entry before it or after it. */
static void check_margins(const struct jit_table *table, size_t leaf, struct neighbours near,
                          uint64_t time, struct jit_match *match)
{
    const struct jit_entry *before = near.before;
    const struct jit_entry *after = near.after;
    uint64_t sure_from = match->from;
    uint64_t sure_until = match->until;
    if (before->margin_after && before->since &&
        (has_rival(table, leaf, before) ||
         changes_name(table, leaf, neighbours_at(table, leaf, before->since - 1).before, before)))
        sure_from += MIN(before->margin_after, match->until - match->from);
    if (after && after->margin_before && changes_name(table, leaf, before, after))
        sure_until -= MIN(after->margin_before, match->until - sure_from);
    match->is_in_margin = time < sure_from || time >= sure_until;
    if (time < sure_from) {
        match->until = sure_from;
    } else if (time >= sure_until) {
        match->from = sure_until;
    } else {
        match->from = sure_from;
        match->until = sure_until;
    }
}

struct jit_match jit_table_find(const struct jit_table *table, uint64_t address, uint64_t time)
{
    struct jit_match match = {.until = UINT64_MAX};
    size_t below = count_at_or_below(table->bounds, table->leaves, sizeof *table->bounds, address);
    match.end = below < table->leaves ? table->bounds[below] : UINT64_MAX;
    if (!below)
        return match;
    match.start = table->bounds[below - 1];
    size_t leaf = table->leaves + below - 1;
    struct neighbours near = neighbours_at(table, leaf, time);
    match.from = near.before ? near.before->since : 0;
    match.until = near.after ? near.after->since : UINT64_MAX;

    const struct jit_entry *entry = near.before;
    if ((!entry || !entry->name) && near.after)
        entry = neighbours_at(table, leaf, near.after->since).before;
    if (entry && entry->name) {
        match.entry = entry;
        match.announced_later = entry->since > time;
        match.ambiguous = has_rival(table, leaf, entry);
        if (entry == near.before)
            check_margins(table, leaf, near, time, &match);
    }
    return match;
}
