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
    /* Half of a search's branches would be mispredicted, so it fetches both ways and has none. */
    const uint8_t *base = items;
    size_t low = 0;
    for (; count > 1; count -= count / 2) {
        size_t half = count / 2;
        prefetch(base + (low + half / 2) * item_size);
        prefetch(base + (low + half + half / 2) * item_size);
        low += half & -(size_t)(*(const uint64_t *)(base + (low + half) * item_size) <= key);
    }
    return low + (count && *(const uint64_t *)(base + low * item_size) <= key);
}
