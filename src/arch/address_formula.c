/*
 * Runs a few instructions on symbols instead of numbers. Each value is a linear sum of unknowns:
 * the registers at the start, and the results that are not linear. The address is then rewritten
 * in terms of the final registers, one unknown at a time. The arithmetic wraps, as the CPU's does.
 */
#include "arch/address_formula.h"

enum { TRACE_LENGTH = 12, UNKNOWNS_MAX = 96, VALUE_COUNT = LOAD_BIAS + 1 };

struct linear {
    uint64_t constant;
    uint64_t factors[UNKNOWNS_MAX];
};

struct trace {
    struct linear registers[VALUE_COUNT];
    unsigned unknown_count;
    bool overflowed;
    /* The unknowns that stand for the lower half of another value, widened. */
    struct widening {
        unsigned unknown, extension;
        struct linear source;
    } widenings[TRACE_LENGTH + 2];
    unsigned widening_count;
};

static void add_multiple(struct linear *sum, const struct linear *term, uint64_t factor)
{
    sum->constant += term->constant * factor;
    for (unsigned i = 0; i < UNKNOWNS_MAX; i++)
        sum->factors[i] += term->factors[i] * factor;
}

static struct linear new_unknown(struct trace *trace)
{
    struct linear value = {0};
    if (trace->unknown_count == UNKNOWNS_MAX)
        trace->overflowed = true;
    else
        value.factors[trace->unknown_count++] = 1;
    return value;
}

static struct linear value_of(struct trace *trace, const struct register_sum *sum)
{
    struct linear value = {.constant = sum->displacement};
    if (sum->base != NO_REGISTER)
        add_multiple(&value, &trace->registers[sum->base], 1);
    if (sum->index == NO_REGISTER)
        return value;
    struct linear index = trace->registers[sum->index];
    if (sum->extension != EXTEND_NONE) {
        trace->widenings[trace->widening_count++] =
            (struct widening){trace->unknown_count, sum->extension, index};
        index = new_unknown(trace);
    }
    add_multiple(&value, &index, (uint64_t)(int64_t)sum->scale);
    return value;
}

static void run(struct trace *trace, const struct effect *effect)
{
    struct linear defined = {0};
    if (effect->defined != NO_REGISTER)
        defined = value_of(trace, &effect->definition);
    for (int number = 0; number < GENERAL_REGISTERS; number++)
        if (effect->written >> number & 1)
            trace->registers[number] = number == effect->defined ? defined : new_unknown(trace);
}

/* -1 for a constant. */
static int newest_unknown(const struct linear *value)
{
    int unknown = UNKNOWNS_MAX - 1;
    while (unknown >= 0 && !value->factors[unknown])
        unknown--;
    return unknown;
}

/* Takes `unknown` out of `address` with a register in which it is the newest. */
static bool cancel_by_register(const struct trace *trace, struct linear *address, int unknown,
                               struct formula_term *term)
{
    int64_t wanted = (int64_t)address->factors[unknown];
    for (unsigned number = 0; number < VALUE_COUNT; number++) {
        const struct linear *value = &trace->registers[number];
        int64_t held = (int64_t)value->factors[unknown];
        if (!held || wanted == INT64_MIN || wanted % held || newest_unknown(value) != unknown)
            continue;
        *term = (struct formula_term){.number = number, .factor = (uint64_t)(wanted / held)};
        add_multiple(address, value, -term->factor);
        return true;
    }
    return false;
}

/* The same with a register that still holds what `unknown` was widened from. */
static bool cancel_by_widening(const struct trace *trace, struct linear *address, int unknown,
                               struct formula_term *term)
{
    for (unsigned i = 0; i < trace->widening_count; i++) {
        const struct widening *widening = &trace->widenings[i];
        if (widening->unknown != (unsigned)unknown)
            continue;
        for (unsigned number = 0; number < GENERAL_REGISTERS; number++) {
            if (memcmp(&trace->registers[number], &widening->source, sizeof(struct linear)) != 0)
                continue;
            *term = (struct formula_term){number, widening->extension, address->factors[unknown]};
            address->factors[unknown] = 0;
            return true;
        }
    }
    return false;
}

static bool formula_from(const struct code_flow *flow, size_t first, size_t last,
                         struct address_formula *out)
{
    struct trace trace = {0};
    for (unsigned number = 0; number < VALUE_COUNT; number++)
        trace.registers[number] = new_unknown(&trace);
    for (size_t i = first; i < last; i++)
        run(&trace, &flow->instructions.items[i]);
    struct linear address = value_of(&trace, &flow->instructions.items[last].operand);
    run(&trace, &flow->instructions.items[last]);

    *out = (struct address_formula){0};
    for (int unknown; (unknown = newest_unknown(&address)) >= 0;) {
        if (out->term_count == FORMULA_TERMS_MAX)
            return false;
        struct formula_term *term = &out->terms[out->term_count++];
        if (!cancel_by_register(&trace, &address, unknown, term) &&
            !cancel_by_widening(&trace, &address, unknown, term))
            return false;
    }
    out->constant = address.constant;
    return !trace.overflowed;
}

bool address_formula_after(const struct code_flow *flow, size_t index, struct address_formula *out)
{
    if (formula_from(flow, index, index, out))
        return true;
    size_t first = index;
    while (!flow->has_hidden_targets && index - first < TRACE_LENGTH &&
           code_flow_is_straight(flow, first) &&
           flow->instructions.items[first - 1].control != CONTROL_CALL)
        first--;
    return first < index && formula_from(flow, first, index, out);
}

bool address_formula_evaluate(const struct address_formula *formula, const uint64_t *values,
                              uint64_t known, uint64_t *address)
{
    *address = formula->constant;
    for (unsigned i = 0; i < formula->term_count; i++) {
        const struct formula_term *term = &formula->terms[i];
        if (!(known >> term->number & 1))
            return false;
        uint64_t value = values[term->number];
        if (term->extension == EXTEND_UNSIGNED_32)
            value = (uint32_t)value;
        else if (term->extension == EXTEND_SIGNED_32)
            value = (uint64_t)(int64_t)(int32_t)value;
        *address += value * term->factor;
    }
    return true;
}
