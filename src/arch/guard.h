/*
 * Where paths join, the registers may still show which was taken: a path that follows `if (id)`
 * cannot have been, if the register that was tested is untouched and holds 0.
 */
#pragma once

#include "arch/code_flow.h"

enum { GUARDS_MAX = 2 };

/* What must hold after one way to an instruction. */
struct guards {
    uint8_t condition; /* of the flags */
    unsigned count;
    struct guard {
        struct flag_test comparison;
        uint8_t condition;
    } items[GUARDS_MAX];
};

/* For the way on which the instruction at `index` ran last, and left `condition` true. */
struct guards guards_after(const struct code_flow *flow, size_t index, unsigned condition);

/* `values` is indexed by register number. One that is not in the mask `known` rules nothing out. */
bool guards_allow(const struct guards *guards, uint32_t conditions_met, const uint64_t *values,
                  uint64_t known);

static inline unsigned condition_if_not_taken(const struct effect *effect)
{
    return effect->condition == CONDITION_UNKNOWN ? CONDITION_UNKNOWN : effect->condition ^ 1U;
}
