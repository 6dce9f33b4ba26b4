#include "debuginfo/ranges.h"

#include "base/sort.h"

static int compare_ranges(const void *first, const void *second)
{
    const struct address_range *a = first, *b = second;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(b->value, a->value);
}

void ranges_sort(address_range_vec *ranges)
{
    VEC_SORT(ranges, compare_ranges);
    uint64_t reach = 0;
    VEC_EACH (range, ranges)
        range->reach = reach = MAX(reach, range->end);
}

const struct address_range *ranges_find(const address_range_vec *ranges, uint64_t address)
{
    size_t i = count_at_or_below(ranges->items, ranges->count, sizeof *ranges->items, address);
    for (; i && ranges->items[i - 1].reach > address; i--)
        if (ranges->items[i - 1].end > address)
            return &ranges->items[i - 1];
    return NULL;
}
