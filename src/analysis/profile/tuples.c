#include "analysis/profile/tuples.h"

enum { FIRST_SLOT_COUNT = 64 };

static uint32_t *find_slot(const struct tuples *tuples, const uint64_t *tuple)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < tuples->width; i++)
        hash = hash_pair(hash, tuple[i]);
    size_t mask = tuples->slots.count - 1;
    for (size_t i = hash & mask;; i = (i + 1) & mask) {
        uint32_t *slot = &tuples->slots.items[i];
        if (!*slot || !memcmp(tuples_at(tuples, *slot - 1), tuple, tuples->width * sizeof *tuple))
            return slot;
    }
}

static bool grow(struct tuples *tuples)
{
    u32_vec slots = {0};
    if (tuples->count >= INT32_MAX ||
        !VEC_RESIZE(&slots, MAX(4 * tuples->slots.count, FIRST_SLOT_COUNT)))
        return false;
    vec_cleanup(&tuples->slots);
    tuples->slots = slots;
    for (uint32_t id = 0; id < tuples->count; id++)
        *find_slot(tuples, tuples_at(tuples, id)) = id + 1;
    return true;
}

bool tuples_intern(struct tuples *tuples, const uint64_t *tuple, uint32_t *id)
{
    if (2 * tuples->count >= tuples->slots.count && !grow(tuples))
        return false;
    uint32_t *slot = find_slot(tuples, tuple);
    if (!*slot) {
        if (!VEC_APPEND(&tuples->words, tuple, tuples->width))
            return false;
        *slot = (uint32_t)++tuples->count;
    }
    *id = *slot - 1;
    return true;
}

void tuples_cleanup(struct tuples *tuples)
{
    vec_cleanup(&tuples->words);
    vec_cleanup(&tuples->slots);
    tuples->count = 0;
}
