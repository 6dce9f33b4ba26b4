#include "analysis/profile/known_callers.h"

#include "base/pages.h"

enum { FIRST_SLOT_COUNT = 1 << 9, MOST_SLOTS = 1 << 17, GROWTH = 4 };

/* A search misses the CPU's cache, which takes as long as walking this many frames. */
enum { SEARCH_COST = 5 };

bool known_callers_find(struct known_callers *known, struct wide_hash key, uint32_t frames,
                        uint64_t time, uint32_t *stack)
{
    if (!known->slots)
        return false;
    const struct known_chain *slot = &known->slots[key.high & (known->slot_count - 1)];
    bool is_found = slot->key_high == key.high && slot->key_low == (uint32_t)key.low &&
                    span_holds(slot->valid, time);
    int32_t net_cost = known->net_cost + SEARCH_COST - (is_found ? (int32_t)frames : 0);
    known->net_cost =
        MIN(MAX(net_cost, 0), KNOWN_CALLERS_MISS_BUDGET + KNOWN_CALLERS_MISS_BUDGET / 8);
    if (is_found)
        *stack = slot->stack;
    return is_found;
}

static void place(struct known_callers *known, const struct known_chain *chain)
{
    known->slots[chain->key_high & (known->slot_count - 1)] = *chain;
}

static bool grow(struct known_callers *known)
{
    struct known_callers larger = {.slot_count = MAX(known->slot_count * GROWTH, FIRST_SLOT_COUNT),
                                   .added = known->added,
                                   .net_cost = known->net_cost};
    size_t size = larger.slot_count * sizeof *larger.slots;
    if (!(larger.slots = aligned_alloc(CACHE_LINE, size)))
        return false;
    pages_populate(larger.slots, size);
    memset(larger.slots, 0, size);
    for (size_t i = 0; i < known->slot_count; i++)
        if (known->slots[i].valid.until)
            place(&larger, &known->slots[i]);
    known_callers_cleanup(known);
    *known = larger;
    return true;
}

bool known_callers_add(struct known_callers *known, struct wide_hash key, uint32_t stack,
                       struct span valid)
{
    if (++known->added > known->slot_count / 2 && known->slot_count < MOST_SLOTS && !grow(known))
        return false;
    place(known, &(struct known_chain){key.high, (uint32_t)key.low, stack, valid});
    return true;
}
