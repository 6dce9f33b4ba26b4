/*
 * The addresses of the sampled blocks that are live, so that `free` reports only those. It takes no
 * lock and has no limit: once a bucket has overflowed, it claims every address that falls in it.
 */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>

enum { SAMPLED_SET_BITS = 16 };

/* For each bucket, this has a bit for each slot in use. It is small enough to stay in the cache. */
extern _Atomic uint8_t sampled_set_masks[1 << SAMPLED_SET_BITS];

static inline size_t sampled_set_bucket(const void *block)
{
    return (uintptr_t)block * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SAMPLED_SET_BITS);
}

/* If this is false, the block is not in the set. */
static inline bool sampled_set_may_have(const void *block)
{
    return atomic_load_explicit(&sampled_set_masks[sampled_set_bucket(block)],
                                memory_order_relaxed);
}

void sampled_set_add(const void *block);
/* Returns whether the block may have been in the set. */
bool sampled_set_remove(const void *block);
