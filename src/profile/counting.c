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

bool entry_slots_grow(const entry_vec *entries, u32_vec *slots, size_t wanted)
{
    size_t count = FIRST_SLOT_COUNT;
    while (count <= 2 * wanted)
        count *= 2;
    if (count <= slots->count)
        return true;
    u32_vec larger = {0};
    if (wanted >= INT32_MAX || !VEC_RESIZE(&larger, count))
        return false;
    vec_cleanup(slots);
    *slots = larger;
    for (uint32_t i = 0; i < entries->count; i++)
        *entry_slot(entries, slots, &entries->items[i]) = i + 1;
    return true;
}
