/* The two tables that every sample goes through, in each worker and in the merged profile. */
#pragma once

#include "analysis/profile/profile.h"
#include "analysis/profile/tuples.h"

/* The slot of `id` in a list that grows with zeros, or NULL when memory runs out. */
#define SLOT_OF(list, id)                                                                          \
    ((id) < (list)->count || VEC_RESIZE(list, (size_t)(id) + 1) ? &(list)->items[id] : NULL)

/* A slot does not hold its key, since the stack has that and is needed next anyway. */
struct callee_slot {
    uint32_t hash;
    uint32_t stack; /* 0 in a free slot */
};

/* Finds the stacks that are not their caller's first callee. Zeroed is empty. */
struct callee_index {
    VEC(struct callee_slot) slots;
    size_t count;
};

static inline void callee_index_cleanup(struct callee_index *index)
{
    vec_cleanup(&index->slots);
    index->count = 0;
}

/* Room for `count` in all. */
MUST_USE bool callee_index_reserve(struct callee_index *index, size_t count);

static inline uint32_t callee_hash(uint32_t caller, uint32_t site)
{
    return (uint32_t)(hash_u64(pack_pair(caller, site)) >> 32);
}

/* 0 if there is none. */
static inline uint32_t later_callee(const stack_vec *stacks, const struct callee_index *index,
                                    uint32_t caller, uint32_t site)
{
    uint32_t hash = callee_hash(caller, site);
    size_t mask = index->slots.count - 1;
    for (size_t i = hash & mask; index->count && index->slots.items[i].stack; i = (i + 1) & mask) {
        struct callee_slot slot = index->slots.items[i];
        if (slot.hash == hash && stacks->items[slot.stack].caller == caller &&
            stacks->items[slot.stack].site == site)
            return slot.stack;
    }
    return 0;
}

static inline void later_callee_prefetch(const struct callee_index *index, uint32_t caller,
                                         uint32_t site)
{
    if (index->count)
        prefetch(&index->slots.items[callee_hash(caller, site) & (index->slots.count - 1)]);
}

MUST_USE bool stack_append(stack_vec *stacks, struct callee_index *later_callees, uint32_t site,
                           uint32_t *stack);

/*
 * Moves `*stack` to its callee at `site`, which is added if it is new. `stacks` starts with one
 * zeroed item. Most stacks have one callee, so only the later ones cost a slot in a hash table.
 */
MUST_USE static inline bool stack_enter(stack_vec *stacks, struct callee_index *later_callees,
                                        uint32_t site, uint32_t *stack)
{
    uint32_t callee = stacks->items[*stack].first_callee;
    if (callee && stacks->items[callee].site != site)
        callee = later_callee(stacks, later_callees, *stack, site);
    if (UNLIKELY(!callee))
        return stack_append(stacks, later_callees, site, stack);
    *stack = callee;
    return true;
}

static inline uint32_t *first_entry_of(stack_vec *stacks, uint32_t stack)
{
    return stack ? &stacks->items[stack].first_entry : NULL;
}

/* Finds the entries that are not the first of their stack or site. Zeroed is empty. */
struct entry_index {
    u32_vec slots; /* an entry's index plus 1 */
    size_t count;
};

static inline void entry_index_cleanup(struct entry_index *index)
{
    vec_cleanup(&index->slots);
    index->count = 0;
}

/* Room for more than `count` in all. */
MUST_USE bool entry_index_reserve(struct entry_index *index, const entry_vec *entries,
                                  size_t count);

static inline size_t entry_home(const struct entry_index *index, const struct profile_entry *key)
{
    return hash_pair(key->stack, pack_pair(key->context, key->site)) & (index->slots.count - 1);
}

static inline bool entry_matches(const struct profile_entry *a, const struct profile_entry *b)
{
    return a->site == b->site && a->context == b->context && a->stack == b->stack;
}

static inline uint32_t *entry_slot(const struct entry_index *index, const entry_vec *entries,
                                   const struct profile_entry *key)
{
    uint32_t *slots = index->slots.items;
    size_t mask = index->slots.count - 1;
    size_t i = entry_home(index, key);
    while (slots[i] && !entry_matches(&entries->items[slots[i] - 1], key))
        i = (i + 1) & mask;
    return &slots[i];
}

/*
 * Adds to the entry with the same context, site and stack. Most stacks, and most sites without one,
 * have one entry: `slot` is where it is kept, or NULL to go by the index alone.
 */
MUST_USE static inline bool entry_count(entry_vec *entries, struct entry_index *index,
                                        uint32_t *slot, struct profile_entry more)
{
    if (!slot || (*slot && !entry_matches(&entries->items[*slot - 1], &more))) {
        if (UNLIKELY(2 * index->count >= index->slots.count) &&
            !entry_index_reserve(index, entries, 2 * index->count))
            return false;
        slot = entry_slot(index, entries, &more);
        index->count += !*slot;
    }
    if (LIKELY(*slot)) {
        tally_add(&entries->items[*slot - 1].tally, more.tally);
        return true;
    }
    if (entries->count >= INT32_MAX || !VEC_PUSH(entries, more))
        return false;
    *slot = (uint32_t)entries->count;
    return true;
}
