/* Address ranges that may overlap, each with a value. A zeroed index is empty. */
#pragma once

#include "base/vec.h"

struct address_range {
    uint64_t start, end, value;
    uint64_t reach; /* once sorted: the highest end of this and all earlier ranges */
};

typedef VEC(struct address_range) address_range_vec;

void ranges_sort(address_range_vec *ranges);
/* Of the sorted ranges around `address`, the last to start, and then the lowest value; or NULL. */
const struct address_range *ranges_find(const address_range_vec *ranges, uint64_t address);
