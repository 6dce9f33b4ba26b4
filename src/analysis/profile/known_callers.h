/*
 * The stacks that call chains have led to. Most samples differ from an earlier one only in their
 * first address, and this spares naming and interning all the others again. It is a cache: a chain
 * may take another's place.
 */
#pragma once

#include "unwind/stack.h"

enum { KNOWN_CALLERS_MISS_BUDGET = 1 << 14 };

/* One cache line holds two. */
struct known_chain {
    uint64_t key_high;
    uint32_t key_low;
    uint32_t stack;
    struct span valid; /* It is empty in an unused slot. */
};

/* A zeroed cache is empty. */
struct known_callers {
    struct known_chain *slots;
    size_t slot_count, added;
    int32_t net_cost; /* It is what the last searches have cost, less what they saved, in frames. */
};

static inline void known_callers_cleanup(struct known_callers *known)
{
    free(known->slots);
    *known = (struct known_callers){0};
}

/*
 * Where chains are short or seldom come again, a search costs more than it saves. Then only a few
 * keys are tried, to notice a change.
 */
static inline bool known_callers_pay_off(const struct known_callers *known, struct wide_hash key)
{
    enum { TRIAL_SHARE = 16 };
    return known->net_cost < KNOWN_CALLERS_MISS_BUDGET || key.low % TRIAL_SHARE == 0;
}

/* Returns false, and leaves `*stack` alone, if the chain of `frames` is not known for that time. */
bool known_callers_find(struct known_callers *known, struct wide_hash key, uint32_t frames,
                        uint64_t time, uint32_t *stack);

/* Returns false when memory runs out. */
MUST_USE bool known_callers_add(struct known_callers *known, struct wide_hash key, uint32_t stack,
                                struct span valid);
