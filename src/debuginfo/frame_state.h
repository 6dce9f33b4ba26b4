/* The registers of one frame with a copy of the stack, and the step from a frame to its caller. */
#pragma once

#include "debuginfo/frame_rule.h"

#include <endian.h>

enum {
    EXPRESSION_STACK_MAX = 64,
    EXPRESSION_STEPS_MAX = 1000,
};

struct frame_state {
    uint64_t values[FRAME_COLUMNS];
    uint64_t known;     /* a bit for each column */
    struct bytes stack; /* little-endian, as on every architecture that is unwound */
    uint64_t stack_address;
    uint8_t word_size;
    uint8_t sp_column, pc_column;
};

enum frame_result {
    FRAME_OK,
    FRAME_OUTERMOST,   /* the rule says that there is no caller */
    FRAME_NO_BYTES,    /* it needs memory outside the copy of the stack */
    FRAME_NO_REGISTER, /* it needs a register whose value is not known */
    FRAME_BAD_RULE,
};

static inline bool frame_knows(const struct frame_state *state, uint64_t column)
{
    return column < FRAME_COLUMNS && state->known >> column & 1;
}

static inline void frame_set(struct frame_state *state, unsigned column, uint64_t value)
{
    state->values[column] = value;
    state->known |= UINT64_C(1) << column;
}

static inline void frame_forget(struct frame_state *state, unsigned column)
{
    state->known &= ~(UINT64_C(1) << column);
}

/* Cuts the result of arithmetic to the width of an address. */
static inline uint64_t frame_word(const struct frame_state *state, uint64_t value)
{
    return state->word_size == sizeof(uint32_t) ? (uint32_t)value : value;
}

/* `size` is at most 8. */
static inline bool frame_read(const struct frame_state *state, uint64_t address, size_t size,
                              uint64_t *value)
{
    uint64_t offset = address - state->stack_address, stored = 0;
    if (offset >= state->stack.size || size > state->stack.size - offset)
        return false;
    if (LIKELY(size == sizeof stored))
        memcpy(&stored, state->stack.data + offset, sizeof stored);
    else
        memcpy(&stored, state->stack.data + offset, size);
    *value = le64toh(stored);
    return true;
}

/* Evaluates a DWARF expression. `cfa`, unless NULL, is pushed first. */
enum frame_result frame_evaluate(const struct frame_state *state, struct bytes expression,
                                 const uint64_t *cfa, uint64_t *value);

/* Nearly every step: the rule has only slots, and they all lie in the copy of the stack. */
static inline bool frame_step_plainly(struct frame_state *state, const struct frame_rule *rule)
{
    if (!rule->plain_depth || !frame_knows(state, rule->cfa.source) ||
        state->word_size != sizeof(uint64_t))
        return false;
    uint64_t cfa = state->values[rule->cfa.source] + (uint64_t)rule->cfa.offset;
    uint64_t top = cfa - state->stack_address;
    if (top > state->stack.size || top < rule->plain_depth)
        return false;
    const uint8_t *slots = state->stack.data + top;
    uint64_t known =
        state->known | UINT64_C(1) << state->sp_column | UINT64_C(1) << state->pc_column;
    state->values[state->sp_column] = cfa;
    for (const struct value_rule *saved = rule->saved, *end = saved + rule->saved_count;
         saved < end; saved++) {
        uint64_t value = 0;
        memcpy(&value, slots + saved->offset, sizeof value);
        state->values[saved->column] = le64toh(value);
        known |= UINT64_C(1) << saved->column;
    }
    state->values[state->pc_column] = state->values[rule->return_column];
    state->known = known;
    return true;
}

enum frame_result frame_step_slowly(struct frame_state *state, const struct frame_rule *rule);

/*
 * Makes `state` the caller's, with the return address as its pc. After a failure it is unchanged,
 * so that another rule can be tried.
 */
static inline enum frame_result frame_step(struct frame_state *state, const struct frame_rule *rule)
{
    return LIKELY(frame_step_plainly(state, rule)) ? FRAME_OK : frame_step_slowly(state, rule);
}
