#include "profile/known_callers.h"

#include "base/pages.h"

enum { FIRST_SLOT_COUNT = 1 << 9, MOST_SLOTS = 1 << 17, GROWTH = 4, CACHE_LINE = 64 };

static void place(struct known_callers *known, const struct known_chain *chain)
{
    known->slots[chain->key_high & (known->slot_count - 1)] = *chain;
}

static bool grow(struct known_callers *known)
{
    struct known_callers larger = {.slot_count = MAX(known->slot_count * GROWTH, FIRST_SLOT_COUNT),
                                   .added = known->added};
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
