/* The two tables that every sample goes through, in each worker and in the merged profile. */
#pragma once

#include "profile/profile.h"
#include "profile/tuples.h"

MUST_USE bool stack_append(stack_vec *stacks, struct table *later_callees, uint32_t site,
                           uint32_t *stack);

/*
 * Moves `*stack` to its callee at `site`, which is added if it is new. `stacks` starts with one
 * zeroed item. Most stacks have one callee, so only the later ones cost a slot in a hash table.
 */
MUST_USE static inline bool stack_enter(stack_vec *stacks, struct table *later_callees,
                                        uint32_t site, uint32_t *stack)
{
    uint32_t callee = stacks->items[*stack].first_callee;
    if (callee && stacks->items[callee].site != site)
        callee = (uint32_t)table_get(later_callees, pack_pair(*stack, site));
    if (UNLIKELY(!callee))
        return stack_append(stacks, later_callees, site, stack);
    *stack = callee;
    return true;
}

MUST_USE bool entry_slots_grow(const entry_vec *entries, u32_vec *slots, size_t wanted);

static inline uint32_t *entry_slot(const entry_vec *entries, const u32_vec *slots,
                                   const struct profile_entry *key)
{
    size_t mask = slots->count - 1;
    size_t i = hash_pair(key->stack, pack_pair(key->context, key->site)) & mask;
    for (; slots->items[i]; i = (i + 1) & mask) {
        const struct profile_entry *entry = &entries->items[slots->items[i] - 1];
        if (entry->site == key->site && entry->stack == key->stack &&
            entry->context == key->context)
            break;
    }
    return &slots->items[i];
}

/* Adds to the entry with the same context, site and stack. `slots` is the index of `entries`. */
MUST_USE static inline bool entry_count(entry_vec *entries, u32_vec *slots,
                                        struct profile_entry more)
{
    if (UNLIKELY(2 * entries->count >= slots->count) &&
        !entry_slots_grow(entries, slots, 2 * entries->count))
        return false;
    uint32_t *slot = entry_slot(entries, slots, &more);
    if (LIKELY(*slot)) {
        tally_add(&entries->items[*slot - 1].tally, more.tally);
        return true;
    }
    if (!VEC_PUSH(entries, more))
        return false;
    *slot = (uint32_t)entries->count;
    return true;
}
