#include "analysis/profile/counting.h"

enum { FIRST_SLOT_COUNT = 1024 };

static void place_callee(struct callee_index *index, struct callee_slot slot)
{
    size_t mask = index->slots.count - 1;
    size_t i = slot.hash & mask;
    while (index->slots.items[i].stack)
        i = (i + 1) & mask;
    index->slots.items[i] = slot;
    index->count++;
}

bool callee_index_reserve(struct callee_index *index, size_t count)
{
    size_t needed = count + count / 2;
    if (needed < index->slots.count)
        return true;
    size_t slot_count = MAX(index->slots.count, FIRST_SLOT_COUNT);
    while (slot_count <= needed)
        slot_count *= 2;
    struct callee_index larger = {0};
    if (!VEC_RESIZE(&larger.slots, slot_count))
        return false;
    VEC_EACH (slot, &index->slots)
        if (slot->stack)
            place_callee(&larger, *slot);
    callee_index_cleanup(index);
    *index = larger;
    return true;
}

bool stack_append(stack_vec *stacks, struct callee_index *later_callees, uint32_t site,
                  uint32_t *stack)
{
    uint32_t caller = *stack;
    *stack = (uint32_t)stacks->count;
    if (stacks->count >= INT32_MAX ||
        !VEC_PUSH(stacks, (struct profile_stack){.caller = caller, .site = site}))
        return false;
    if (!stacks->items[caller].first_callee) {
        stacks->items[caller].first_callee = *stack;
        return true;
    }
    if (!callee_index_reserve(later_callees, later_callees->count + 1))
        return false;
    place_callee(later_callees, (struct callee_slot){callee_hash(caller, site), *stack});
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
