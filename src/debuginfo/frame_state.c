#include "debuginfo/frame_state.h"

static struct bytes expression_of(const struct value_rule *rule)
{
    return (struct bytes){rule->expression, rule->expression_size};
}

static enum frame_result register_value(const struct frame_state *state, unsigned column,
                                        int64_t offset, uint64_t *value)
{
    if (!frame_knows(state, column))
        return FRAME_NO_REGISTER;
    *value = frame_word(state, state->values[column] + (uint64_t)offset);
    return FRAME_OK;
}

static inline enum frame_result saved_value(const struct frame_state *state, unsigned column,
                                            uint64_t address, uint64_t *value)
{
    if (LIKELY(frame_read(state, address, state->word_size, value)))
        return FRAME_OK;
    /*
     * Compilers leave the rule of a register in place after an epilogue has popped it. Its slot is
     * then just below the stack pointer, and the register itself has the value.
     */
    uint64_t below = state->stack_address - address;
    if (below && below <= FRAME_COLUMNS * sizeof(uint64_t) && column != state->pc_column)
        return register_value(state, column, 0, value);
    return FRAME_NO_BYTES;
}

static inline enum frame_result apply(const struct frame_state *state,
                                      const struct value_rule *rule, const uint64_t *cfa,
                                      uint64_t *value)
{
    if (LIKELY(rule->kind == VALUE_AT_OFFSET && cfa))
        return saved_value(state, rule->column, frame_word(state, *cfa + (uint64_t)rule->offset),
                           value);
    if (rule->kind == VALUE_IN_REGISTER)
        return register_value(state, rule->source, rule->offset, value);
    if (rule->kind == VALUE_IS_OFFSET && cfa) {
        *value = frame_word(state, *cfa + (uint64_t)rule->offset);
        return FRAME_OK;
    }
    if (!value_rule_has_expression(rule))
        return FRAME_OUTERMOST;
    enum frame_result result = frame_evaluate(state, expression_of(rule), cfa, value);
    if (result || rule->kind == VALUE_IS_EXPRESSION)
        return result;
    return saved_value(state, rule->column, *value, value);
}

enum frame_result frame_step_slowly(struct frame_state *state, const struct frame_rule *rule)
{
    uint64_t cfa = 0;
    enum frame_result result = apply(state, &rule->cfa, NULL, &cfa);
    if (result)
        return result;

    /* Every rule speaks of the callee's registers, so none may change until all are found. */
    uint64_t values[FRAME_COLUMNS], found = 0, return_address = 0;
    result = register_value(state, rule->return_column, 0, &return_address);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        values[i] = 0;
        enum frame_result applied = apply(state, &rule->saved[i], &cfa, &values[i]);
        found |= (uint64_t)!applied << i;
        if (rule->saved[i].column == rule->return_column) {
            result = applied;
            return_address = values[i];
        }
    }
    if (result)
        return result;

    frame_set(state, state->sp_column, cfa);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        if (found >> i & 1)
            frame_set(state, rule->saved[i].column, values[i]);
        else
            frame_forget(state, rule->saved[i].column);
    }
    frame_set(state, state->pc_column, return_address);
    return FRAME_OK;
}
