/* Sorting by an integer key, several times faster than qsort on large arrays. */
#pragma once

#include "base/macros.h"

struct keyed {
    uint64_t key, value;
};

/* The sort is stable. It returns false when memory runs out. */
MUST_USE bool sort_keyed(struct keyed *items, size_t count);

/* Sets the keys of `items` to their words at `depth`. It returns false if they need no more
 * sorting. */
typedef bool word_loader(void *context, struct keyed *items, size_t count, unsigned depth);

/*
 * Sorts items whose keys hold their words at `depth` - 1, and are in order by those, by their later
 * words. Only ties are loaded. It is stable, and returns false when memory runs out.
 */
MUST_USE bool sort_ties(struct keyed *items, size_t count, unsigned depth, word_loader *load,
                        void *context);

/* Counts the sorted items whose key is at most `key`. Each item starts with its uint64_t key. */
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
