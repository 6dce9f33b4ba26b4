#include "arch/access_plan.h"

#include <inttypes.h>

static const struct {
    const char *name, *description;
} inferences[INFERENCE_COUNT] = {
    [INFERENCE_FOUND] = {"found", "gave an address"},
    [INFERENCE_THREAD_LOCAL] = {"thread-local", "used thread-local data, at an unknown address"},
    [INFERENCE_NO_ACCESS] = {"no-access", "followed an instruction that uses no data"},
    [INFERENCE_OVERWRITTEN] = {"overwritten-register", "had overwritten a register of the address"},
    [INFERENCE_BRANCH_TARGET] = {"branch-target", "fell where several paths join"},
    [INFERENCE_IRREGULAR] = {"irregular-access", "fell at a string, gather or like instruction"},
    [INFERENCE_NO_CODE] = {"no-code", "fell in code whose bytes or start are not known"},
    [INFERENCE_NO_REGISTERS] = {"no-registers", "lack a register; record with `locus mem record`"},
    [INFERENCE_KERNEL] = {"kernel", "fell in the kernel"},
    [INFERENCE_UNSUPPORTED] = {"unsupported", "fell in code that is not x86-64 or aarch64"},
};

const char *inference_name(enum inference inference)
{
    return inferences[inference].name;
}

const char *inference_description(enum inference inference)
{
    return inferences[inference].description;
}

static uint64_t registers_of(const struct register_sum *sum)
{
    return (sum->base == NO_REGISTER ? 0 : UINT64_C(1) << sum->base) |
           (sum->index == NO_REGISTER ? 0 : UINT64_C(1) << sum->index);
}

static bool have_same_operand(const struct effect *first, const struct effect *second)
{
    const struct register_sum *a = &first->operand, *b = &second->operand;
    return !second->irregular && first->memory.thread_relative == second->memory.thread_relative &&
           a->base == b->base && a->index == b->index && a->scale == b->scale &&
           a->extension == b->extension && a->displacement == b->displacement;
}

/* The load takes nearly all the samples of such a pair, so the store might never be seen. */
static bool is_updating(const struct code_flow *flow, size_t index)
{
    enum { UPDATE_LENGTH_MAX = 16 };
    const struct effect *load = &flow->instructions.items[index];
    uint64_t registers = registers_of(&load->operand) & ~(UINT64_C(1) << LOAD_BIAS);
    for (size_t i = index; i < flow->instructions.count && i - index < UPDATE_LENGTH_MAX; i++) {
        const struct effect *effect = &flow->instructions.items[i];
        if (effect->memory.writes && have_same_operand(load, effect))
            return i != index;
        if (effect->control != CONTROL_NEXT || (effect->written & registers))
            break;
    }
    return false;
}

static struct arrival arrival_through(const struct code_flow *flow, size_t index, uint64_t sampled)
{
    const struct effect *effect = &flow->instructions.items[index];
    return (struct arrival){.is_updating = is_updating(flow, index),
                            .distance = (int64_t)(effect->address - sampled),
                            .memory = effect->memory,
                            .inference = effect->irregular                ? INFERENCE_IRREGULAR
                                         : effect->memory.thread_relative ? INFERENCE_THREAD_LOCAL
                                                                          : INFERENCE_FOUND};
}

/* The load bias is the sample's pc less `sampled`, so applying a plan needs no file. */
static void count_from_pc(struct address_formula *formula, uint64_t sampled)
{
    for (unsigned i = 0; i < formula->term_count; i++)
        if (formula->terms[i].number == LOAD_BIAS)
            formula->constant -= formula->terms[i].factor * sampled;
}

/* Adds the way on which the instruction at `index` ran last, leaving `condition` true. */
static void add_way(struct access_plan *plan, const struct code_flow *flow, size_t index,
                    uint64_t sampled, unsigned condition)
{
    const struct effect *effect = &flow->instructions.items[index];
    struct guards guards = guards_after(flow, index, condition);
    /* No interrupt comes between a comparison and its branch, so the pair's time shows after it. */
    if (effect->control == CONTROL_BRANCH && !effect->written &&
        code_flow_is_straight(flow, index) && flow->instructions.items[index - 1].fuses)
        effect = &flow->instructions.items[--index];

    if (effect->control != CONTROL_NEXT || !effect_uses_memory(effect)) {
        if (guards.count && plan->idle_way_count < IDLE_WAYS_MAX)
            plan->idle_ways[plan->idle_way_count++] = guards;
        else
            plan->idle_conditions |= 1U << condition;
    } else if (plan->arrival_count == ARRIVALS_MAX) {
        plan->other_conditions |= 1U << condition;
    } else {
        struct arrival *arrival = &plan->arrivals[plan->arrival_count++];
        *arrival = arrival_through(flow, index, sampled);
        arrival->guards = guards;
        if (arrival->inference == INFERENCE_FOUND &&
            !address_formula_after(flow, index, &arrival->formula)) {
            arrival->inference = INFERENCE_OVERWRITTEN;
            arrival->formula = (struct address_formula){0};
        }
        count_from_pc(&arrival->formula, sampled);
    }
}

static struct access_plan no_code(const struct code_flow *flow)
{
    bool supported = code_flow_supports(flow->arch);
    return (struct access_plan){.refusal = supported ? INFERENCE_NO_CODE : INFERENCE_UNSUPPORTED};
}

struct access_plan access_plan_before(const struct code_flow *flow, uint64_t address)
{
    size_t index = 0;
    if (!code_flow_find(flow, address, &index))
        return no_code(flow);
    if (flow->instructions.items[index].repeats)
        return (struct access_plan){.refusal = INFERENCE_IRREGULAR};

    struct access_plan plan = {.jump_registers = flow->jump_registers};
    if (!index || flow->entrances.items[index])
        plan.idle_conditions = 1U << CONDITION_UNKNOWN;
    if (index && effect_falls_through(&flow->instructions.items[index - 1]))
        add_way(&plan, flow, index - 1, address,
                condition_if_not_taken(&flow->instructions.items[index - 1]));
    size_t count = 0;
    const struct keyed *jumps = code_flow_jumps_to(flow, index, &count);
    for (size_t i = 0; i < count; i++)
        add_way(&plan, flow, jumps[i].value, address,
                flow->instructions.items[jumps[i].value].condition);
    return plan;
}

struct access_plan access_plan_at(const struct code_flow *flow, uint64_t address)
{
    size_t index = 0;
    if (!code_flow_find(flow, address, &index))
        return no_code(flow);
    const struct effect *effect = &flow->instructions.items[index];
    if (!effect_uses_memory(effect) || effect->irregular)
        return (struct access_plan){.refusal = effect->irregular ? INFERENCE_IRREGULAR
                                                                 : INFERENCE_NO_ACCESS};
    return (struct access_plan){.arrival_count = 1,
                                .arrivals = {arrival_through(flow, index, address)}};
}

static bool may_have_come_otherwise(const struct access_plan *plan,
                                    const struct sampled_state *state, uint32_t met)
{
    if ((met & (plan->idle_conditions | plan->other_conditions)) ||
        (plan->jump_registers & ~state->known))
        return true;
    for (unsigned i = 0; i < plan->idle_way_count; i++)
        if (guards_allow(&plan->idle_ways[i], met, state->values, state->known))
            return true;
    for (uint64_t rest = plan->jump_registers; rest; rest &= rest - 1)
        if (state->values[__builtin_ctzll(rest)] == state->pc)
            return true;
    return false;
}

enum inference access_plan_apply(const struct access_plan *plan, const struct sampled_state *state,
                                 unsigned *arrival, uint64_t *address)
{
    if (plan->refusal != INFERENCE_FOUND)
        return plan->refusal;
    /* A branch leaves the flags alone, so they rule out the ways that it did not take. */
    bool has_flags = state->known >> X86_FLAGS & 1; /* elsewhere, every condition is unknown */
    uint32_t met = has_flags ? x86_conditions_met(state->values[X86_FLAGS]) : UINT32_MAX;
    unsigned possible = 0;
    for (unsigned i = 0; i < plan->arrival_count; i++)
        if (guards_allow(&plan->arrivals[i].guards, met, state->values, state->known)) {
            *arrival = i;
            possible++;
        }
    if (!possible && !(met & plan->other_conditions))
        return INFERENCE_NO_ACCESS;
    if (possible != 1 || may_have_come_otherwise(plan, state, met))
        return INFERENCE_BRANCH_TARGET;

    const struct arrival *way = &plan->arrivals[*arrival];
    if (way->inference == INFERENCE_FOUND &&
        !address_formula_evaluate(&way->formula, state->values, state->known, address))
        return INFERENCE_NO_REGISTERS;
    return way->inference;
}

/* Reads numbers from `in`, or else writes them to `out`, so that one list of fields serves both. */
struct codec {
    struct output *out;
    const char *in;
    bool malformed;
};

static uint64_t transfer(struct codec *codec, uint64_t value, uint64_t largest)
{
    if (!codec->in) {
        output_printf(codec->out, "%" PRIx64 " ", value);
        return value;
    }
    char *end = NULL;
    value = strtoull(codec->in, &end, 16);
    codec->malformed |= end == codec->in || value > largest;
    codec->in = end;
    return codec->malformed ? 0 : value;
}

#define TRANSFER(field, largest) ((field) = transfer(codec, field, largest))

static void transfer_guards(struct codec *codec, struct guards *guards)
{
    TRANSFER(guards->condition, CONDITION_COUNT - 1);
    TRANSFER(guards->count, GUARDS_MAX);
    for (unsigned i = 0; i < guards->count; i++) {
        TRANSFER(guards->items[i].condition, CONDITION_COUNT - 1);
        TRANSFER(guards->items[i].comparison.constant, UINT64_MAX);
        TRANSFER(guards->items[i].comparison.number, GENERAL_REGISTERS - 1);
        TRANSFER(guards->items[i].comparison.size, sizeof(uint64_t));
    }
}

static void transfer_arrival(struct codec *codec, struct arrival *arrival)
{
    TRANSFER(arrival->distance, UINT64_MAX);
    transfer_guards(codec, &arrival->guards);
    TRANSFER(arrival->inference, INFERENCE_COUNT - 1);
    TRANSFER(arrival->memory.size, UINT16_MAX);
    TRANSFER(arrival->memory.reads, true);
    TRANSFER(arrival->memory.writes, true);
    TRANSFER(arrival->memory.atomic, true);
    TRANSFER(arrival->memory.thread_relative, true);
    TRANSFER(arrival->is_updating, true);
    TRANSFER(arrival->formula.constant, UINT64_MAX);
    TRANSFER(arrival->formula.term_count, FORMULA_TERMS_MAX);
    for (unsigned i = 0; i < arrival->formula.term_count; i++) {
        TRANSFER(arrival->formula.terms[i].number, LOAD_BIAS);
        TRANSFER(arrival->formula.terms[i].extension, EXTEND_SIGNED_32);
        TRANSFER(arrival->formula.terms[i].factor, UINT64_MAX);
    }
}

static void transfer_plan(struct codec *codec, struct access_plan *plan)
{
    TRANSFER(plan->refusal, INFERENCE_COUNT - 1);
    TRANSFER(plan->idle_conditions, UINT32_MAX);
    TRANSFER(plan->other_conditions, UINT32_MAX);
    TRANSFER(plan->jump_registers, (UINT64_C(1) << GENERAL_REGISTERS) - 1);
    TRANSFER(plan->arrival_count, ARRIVALS_MAX);
    for (unsigned i = 0; i < plan->arrival_count; i++)
        transfer_arrival(codec, &plan->arrivals[i]);
    TRANSFER(plan->idle_way_count, IDLE_WAYS_MAX);
    for (unsigned i = 0; i < plan->idle_way_count; i++)
        transfer_guards(codec, &plan->idle_ways[i]);
}

void access_plan_format(const struct access_plan *plan, struct output *out)
{
    struct access_plan copy = *plan;
    transfer_plan(&(struct codec){.out = out}, &copy);
}

bool access_plan_parse(const char *text, struct access_plan *out)
{
    struct codec codec = {.in = text};
    *out = (struct access_plan){0};
    transfer_plan(&codec, out);
    /* Only an arrival can say where thread-local data is. */
    return !codec.malformed && out->refusal != INFERENCE_THREAD_LOCAL;
}
