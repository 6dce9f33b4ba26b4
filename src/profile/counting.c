#include "profile/counting.h"

enum { FIRST_SLOT_COUNT = 1024 };

bool stack_append(stack_vec *stacks, struct table *later_callees, uint32_t site, uint32_t *stack)
{
    uint32_t caller = *stack;
    *stack = (uint32_t)stacks->count;
    if (stacks->count >= INT32_MAX ||
        !VEC_PUSH(stacks, (struct profile_stack){.caller = caller, .site = site}))
        return false;
    if (stacks->items[caller].first_callee)
        return table_put(later_callees, pack_pair(caller, site), *stack);
    stacks->items[caller].first_callee = *stack;
    return true;
}

bool entry_index_reserve(struct entry_index *index, const entry_vec *entries, size_t count)
{
    size_t slot_count = FIRST_SLOT_COUNT;
    while (slot_count <= 2 * count)
        slot_count *= 2;
    if (slot_count <= index->slots.count)
        return true;
    struct entry_index larger = {.count = index->count};
    if (!VEC_RESIZE(&larger.slots, slot_count))
        return false;
    VEC_EACH (slot, &index->slots)
        if (*slot)
            *entry_slot(&larger, entries, &entries->items[*slot - 1]) = *slot;
    entry_index_cleanup(index);
    *index = larger;
    return true;
}
