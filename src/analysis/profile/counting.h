/* Adds samples to the entries of a worker, or of the merged profile. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/tuples.h"

static inline uint64_t entry_hash(const struct profile_entry *entry)
{
    return hash_pair(pack_pair(entry->stack, entry->numbers),
                     pack_pair(entry->context, entry->site));
}

static inline bool entry_matches(const struct profile_entry *a, const struct profile_entry *b)
{
    return a->site == b->site && a->context == b->context && a->stack == b->stack &&
           a->numbers == b->numbers;
}

struct entry_query {
    const entry_vec *entries;
    const struct profile_entry *key;
};

static inline bool entry_query_matches(uint64_t number, const void *context)
{
    const struct entry_query *query = context;
    return entry_matches(&query->entries->items[number - 1], query->key);
}

MUST_USE static inline bool entry_append(entry_vec *entries, struct profile_entry entry)
{
    return entries->count < INT32_MAX && VEC_PUSH(entries, entry);
}

/*
 * Adds to the entry that differs only in its tally, and returns false when memory runs out.
 * Most stacks, and most sites without one, have one entry. `*first` holds its index plus 1, and
 * `later` finds the others. `first` may be NULL.
 */
MUST_USE static inline bool entry_count(entry_vec *entries, struct table *later, uint32_t *first,
                                        struct profile_entry more)
{
    uint64_t number = first ? *first : 0;
    bool is_first = first && (!number || entry_matches(&entries->items[number - 1], &more));
    if (!is_first)
        number = table_find(later, entry_hash(&more), entry_query_matches,
                            &(struct entry_query){entries, &more});
    if (LIKELY(number)) {
        tally_add(&entries->items[number - 1].tally, more.tally);
        return true;
    }
    if (!entry_append(entries, more))
        return false;
    if (is_first)
        *first = (uint32_t)entries->count;
    return is_first || table_add(later, entry_hash(&more), entries->count);
}
