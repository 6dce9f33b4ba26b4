/*
 * The stacks that call chains have led to. Most samples differ from an earlier one only in their
 * first address, and this spares naming and interning all the others again. It is a cache: a chain
 * may take another's place.
 */
#pragma once

#include "unwind/stack.h"

/* One cache line holds two. */
struct known_chain {
    uint64_t key_high;
    uint32_t key_low;
    uint32_t stack;
    struct span valid; /* empty in an unused slot */
};

/* Zeroed is empty. */
struct known_callers {
    struct known_chain *slots;
    size_t slot_count, added;
};

static inline void known_callers_cleanup(struct known_callers *known)
{
    free(known->slots);
    *known = (struct known_callers){0};
}

/* False, with `*stack` as it was, if it is not known for that time. */
static inline bool known_callers_find(const struct known_callers *known, struct wide_hash key,
                                      uint64_t time, uint32_t *stack)
{
    if (!known->slots)
        return false;
    const struct known_chain *slot = &known->slots[key.high & (known->slot_count - 1)];
    if (slot->key_high != key.high || slot->key_low != (uint32_t)key.low ||
        !span_holds(slot->valid, time))
        return false;
    *stack = slot->stack;
    return true;
}

/* False when memory runs out. */
MUST_USE bool known_callers_add(struct known_callers *known, struct wide_hash key, uint32_t stack,
                                struct span valid);
