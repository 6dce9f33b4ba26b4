#include "arch/code_flow.h"

bool code_flow_supports(enum arch arch)
{
    return arch == ARCH_X86_64 || arch == ARCH_AARCH64;
}

static size_t count_starting_by(const struct code_flow *flow, uint64_t address)
{
    return count_at_or_below(flow->instructions.items, flow->instructions.count,
                             sizeof(struct effect), address);
}

bool code_flow_find(const struct code_flow *flow, uint64_t address, size_t *index)
{
    size_t count = count_starting_by(flow, address);
    *index = count - 1;
    return count && flow->instructions.items[*index].address == address;
}

static struct error *decode_instructions(struct code_flow *flow, struct bytes code,
                                         uint64_t address)
{
    for (size_t at = 0; at < code.size;) {
        struct bytes rest = {code.data + at, code.size - at};
        struct effect effect;
        if (!(flow->arch == ARCH_X86_64 ? effect_decode_x86_64(rest, address + at, &effect)
                                        : effect_decode_aarch64(rest, address + at, &effect))) {
            flow->instructions.count = 0;
            break;
        }
        TRY_ALLOC(VEC_PUSH(&flow->instructions, effect));
        at += effect.length;
    }
    return NULL;
}

/* A jump into the middle of an instruction shows that data was decoded as code. */
static struct error *link_jump(struct code_flow *flow, size_t source)
{
    uint64_t target = flow->instructions.items[source].target;
    size_t count = count_starting_by(flow, target);
    if (!count)
        return NULL;
    const struct effect *landing = &flow->instructions.items[count - 1];
    uint64_t depth = target - landing->address;
    bool skips_lock_prefix = depth == 1 && landing->memory.atomic;
    if (!depth || skips_lock_prefix)
        TRY_ALLOC(VEC_PUSH(&flow->jumps, (struct keyed){count - 1, source}));
    else if (depth < landing->length)
        flow->instructions.count = 0;
    return NULL;
}

struct error *code_flow_decode(enum arch arch, struct bytes code, uint64_t address,
                               struct code_flow *out)
{
    *out = (struct code_flow){.arch = arch};
    if (!code_flow_supports(arch) || code.size > FUNCTION_SIZE_MAX || address + code.size < address)
        return NULL;
    TRY(decode_instructions(out, code, address));
    TRY_ALLOC(VEC_RESIZE(&out->entrances, out->instructions.count));
    for (size_t i = 0; i < out->instructions.count; i++) {
        const struct effect *effect = &out->instructions.items[i];
        if (effect->control == CONTROL_BRANCH || effect->control == CONTROL_JUMP)
            TRY(link_jump(out, i));
        if (effect->control == CONTROL_INDIRECT)
            TRY_ALLOC(VEC_PUSH(&out->indirect_jumps, (uint32_t)i));
        if (effect->jump_register != NO_REGISTER)
            out->jump_registers |= UINT64_C(1) << effect->jump_register;
    }
    out->has_hidden_targets = out->jump_registers;
    TRY_ALLOC(sort_keyed(out->jumps.items, out->jumps.count));
    return NULL;
}

void code_flow_cleanup(struct code_flow *flow)
{
    vec_cleanup(&flow->instructions);
    vec_cleanup(&flow->entrances);
    vec_cleanup(&flow->jumps);
    vec_cleanup(&flow->indirect_jumps);
}

bool code_flow_mark(struct code_flow *flow, uint64_t address, enum entrance entrance)
{
    size_t index = 0;
    if (!code_flow_find(flow, address, &index))
        return false;
    flow->entrances.items[index] |= entrance;
    return true;
}

const struct keyed *code_flow_jumps_to(const struct code_flow *flow, size_t index, size_t *count)
{
    const struct keyed *jumps = flow->jumps.items;
    size_t end = count_at_or_below(jumps, flow->jumps.count, sizeof *jumps, index);
    size_t start = index ? count_at_or_below(jumps, end, sizeof *jumps, index - 1) : 0;
    *count = end - start;
    return *count ? jumps + start : NULL;
}

bool code_flow_is_straight(const struct code_flow *flow, size_t index)
{
    size_t jumps = 0;
    code_flow_jumps_to(flow, index, &jumps);
    return index && !jumps && !flow->entrances.items[index] &&
           effect_falls_through(&flow->instructions.items[index - 1]);
}
