#include "arch/guard.h"

enum { WALK_LENGTH_MAX = 32, PADDING_LENGTH_MAX = 8 };

static bool does_nothing(const struct effect *effect)
{
    return effect->control == CONTROL_NEXT && !effect->written && !effect_uses_memory(effect);
}

/* The padding that aligns a label after a jump never runs. */
static bool is_fallen_into(const struct code_flow *flow, size_t index)
{
    for (unsigned steps = 0; index && steps < PADDING_LENGTH_MAX; steps++) {
        const struct effect *before = &flow->instructions.items[--index];
        size_t jumps = 0;
        code_flow_jumps_to(flow, index, &jumps);
        if (!does_nothing(before) || jumps || flow->entrances.items[index])
            return effect_falls_through(before);
    }
    return true;
}

/* Steps to the one instruction that can run before, and gives the condition for coming from it. */
static bool step_back(const struct code_flow *flow, size_t *index, unsigned *condition)
{
    size_t count = 0;
    const struct keyed *jumps = code_flow_jumps_to(flow, *index, &count);
    if (!*index || flow->entrances.items[*index] || count + is_fallen_into(flow, *index) != 1)
        return false;
    *index = count ? jumps->value : *index - 1;
    const struct effect *effect = &flow->instructions.items[*index];
    *condition = count ? effect->condition : condition_if_not_taken(effect);
    return effect->control != CONTROL_CALL;
}

struct guards guards_after(const struct code_flow *flow, size_t index, unsigned condition)
{
    struct guards guards = {.condition = condition};
    uint64_t written = 0;
    if (flow->has_hidden_targets || flow->instructions.items[index].control == CONTROL_CALL)
        return guards;
    for (unsigned steps = 0; steps < WALK_LENGTH_MAX && guards.count < GUARDS_MAX; steps++) {
        written |= flow->instructions.items[index].written;
        if (!step_back(flow, &index, &condition))
            break;
        if (condition == CONDITION_UNKNOWN || !code_flow_is_straight(flow, index))
            continue;
        const struct flag_test *comparison = &flow->instructions.items[index - 1].comparison;
        if (comparison->size && !(written >> comparison->number & 1))
            guards.items[guards.count++] = (struct guard){*comparison, condition};
    }
    return guards;
}

bool guards_allow(const struct guards *guards, uint32_t conditions_met, const uint64_t *values,
                  uint64_t known)
{
    for (unsigned i = 0; i < guards->count; i++) {
        const struct flag_test *comparison = &guards->items[i].comparison;
        if (comparison->size && (known >> comparison->number & 1) &&
            !(x86_conditions_after(comparison, values[comparison->number]) >>
                  guards->items[i].condition &
              1))
            return false;
    }
    return conditions_met >> guards->condition & 1;
}
