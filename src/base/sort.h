/* Sorting by an integer key, several times faster than qsort on large arrays. */
#pragma once

#include "base/macros.h"

struct keyed {
    uint64_t key, value;
};

/* Stable. False when memory runs out. */
MUST_USE bool sort_keyed(struct keyed *items, size_t count);

/* How many of the sorted items have a key at or below `key`. Each starts with its uint64_t key. */
static inline size_t count_at_or_below(const void *items, size_t count, size_t item_size,
                                       uint64_t key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (*(const uint64_t *)((const uint8_t *)items + middle * item_size) <= key)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
