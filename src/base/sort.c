#include "base/sort.h"

#include <string.h>

enum { DIGIT_BITS = 11, SHORT_DIGIT_BITS = 8, FEW_ITEMS = 64 };

static void insertion_sort(struct keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct keyed item = items[i];
        size_t at = i;
        for (; at > 0 && items[at - 1].key > item.key; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void distribute(const struct keyed *from, struct keyed *to, size_t count, unsigned shift,
                       unsigned bits)
{
    size_t next[1 << DIGIT_BITS];
    size_t mask = ((size_t)1 << bits) - 1;
    memset(next, 0, (mask + 1) * sizeof *next);
    for (size_t i = 0; i < count; i++)
        next[from[i].key >> shift & mask]++;
    for (size_t digit = 0, total = 0; digit <= mask; digit++) {
        size_t with_digit = next[digit];
        next[digit] = total;
        total += with_digit;
    }
    for (size_t i = 0; i < count; i++)
        to[next[from[i].key >> shift & mask]++] = from[i];
}

bool sort_keyed(struct keyed *items, size_t count)
{
    uint64_t varying = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        varying |= items[i].key ^ items[0].key;
        sorted &= items[i - 1].key <= items[i].key;
    }
    if (sorted || count <= FEW_ITEMS) {
        insertion_sort(items, sorted ? 0 : count);
        return true;
    }
    struct keyed *spare = reallocarray(NULL, count, sizeof *spare);
    if (!spare)
        return false;
    struct keyed *from = items;
    struct keyed *to = spare;
    unsigned bits = count >> DIGIT_BITS ? DIGIT_BITS : SHORT_DIGIT_BITS;
    for (unsigned shift = 0; shift < 64 && varying >> shift; shift += bits) {
        shift += (unsigned)__builtin_ctzll(varying >> shift);
        distribute(from, to, count, shift, bits);
        struct keyed *filled = to;
        to = from;
        from = filled;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
    return true;
}

// NOLINTNEXTLINE(misc-no-recursion): a loader bounds the depth.
bool sort_ties(struct keyed *items, size_t count, unsigned depth, word_loader *load, void *context)
{
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && items[end].key == items[start].key)
            end++;
        struct keyed *ties = items + start;
        if (end - start > 1 && load(context, ties, end - start, depth) &&
            !(sort_keyed(ties, end - start) &&
              sort_ties(ties, end - start, depth + 1, load, context)))
            return false;
    }
    return true;
}
