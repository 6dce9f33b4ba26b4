#include "preload/sampled_set.h"

enum { SLOTS = 7, OVERFLOWED = 1 << SLOTS };

_Atomic uint8_t sampled_set_masks[1 << SAMPLED_SET_BITS];
/* The first slots of all buckets lie together, so a small set touches few pages. */
static _Atomic(const void *) slots[SLOTS][1 << SAMPLED_SET_BITS];

void sampled_set_add(const void *block)
{
    size_t bucket = sampled_set_bucket(block);
    for (unsigned i = 0; i < SLOTS; i++) {
        const void *expected = NULL;
        if (atomic_compare_exchange_strong(&slots[i][bucket], &expected, block) ||
            expected == block) {
            sampled_set_masks[bucket] |= 1U << i;
            return;
        }
    }
    sampled_set_masks[bucket] |= OVERFLOWED;
}

bool sampled_set_remove(const void *block)
{
    size_t bucket = sampled_set_bucket(block);
    unsigned mask = atomic_load_explicit(&sampled_set_masks[bucket], memory_order_relaxed);
    for (unsigned i = 0; i < SLOTS; i++) {
        if (!(mask >> i & 1) || slots[i][bucket] != block)
            continue;
        sampled_set_masks[bucket] &= (uint8_t) ~(1U << i);
        slots[i][bucket] = NULL;
        return true;
    }
    return mask & OVERFLOWED;
}
