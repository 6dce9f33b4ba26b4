/* Interning of short arrays of integers: equal ones get one id, counted from 0. */
#pragma once

#include "base/table.h"
#include "base/vec.h"

/* Set `width` and zero the rest. */
struct tuples {
    size_t width, count;
    u64_vec words;
    struct table ids; /* It leads from a hash to an id plus 1. */
};

static inline uint64_t tuples_hash(const struct tuples *tuples, const uint64_t *tuple)
{
    /* The words are mixed apart from each other, so that the CPU works on several at once. */
    uint64_t hash = 0;
    for (size_t i = 0; i < tuples->width; i++)
        hash += hash_pair(i + 1, tuple[i]);
    return hash;
}

/* A new tuple's id is the earlier `count`. These return false when memory runs out. */
MUST_USE bool tuples_intern_hashed(struct tuples *tuples, const uint64_t *tuple, uint64_t hash,
                                   uint32_t *id);
MUST_USE bool tuples_intern(struct tuples *tuples, const uint64_t *tuple, uint32_t *id);

/* Adds a tuple that is known to be new, to a list that is never given to tuples_intern. */
MUST_USE static inline bool tuples_append(struct tuples *tuples, const uint64_t *tuple,
                                          uint32_t *id)
{
    *id = (uint32_t)tuples->count++;
    return VEC_APPEND(&tuples->words, tuple, tuples->width);
}

void tuples_cleanup(struct tuples *tuples);

static inline const uint64_t *tuples_at(const struct tuples *tuples, uint32_t id)
{
    return tuples->words.items + id * tuples->width;
}
