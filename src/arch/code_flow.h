/* A function's instructions, decoded from its start, and the ways that lead to each. */
#pragma once

#include "arch/effect.h"
#include "base/sort.h"
#include "base/vec.h"

enum { FUNCTION_SIZE_MAX = 4 << 20 };

/* Ways into an instruction other than the one before it and the function's own direct jumps. */
enum entrance { ENTERED_FROM_TABLE = 1, ENTERED_FROM_OUTSIDE = 2 };

struct code_flow {
    enum arch arch;
    VEC(struct effect) instructions;
    byte_vec entrances;      /* for each instruction */
    VEC(struct keyed) jumps; /* the indexes of (target, source), by target */
    u32_vec indirect_jumps;  /* their indexes */
    uint64_t jump_registers; /* those that indirect jumps go through */
    bool has_hidden_targets; /* an indirect jump may lead to instructions that are not marked */
};

bool code_flow_supports(enum arch arch);

/* Leaves `out` without instructions unless all of `code` is instructions, as its jumps see it. */
struct error *code_flow_decode(enum arch arch, struct bytes code, uint64_t address,
                               struct code_flow *out);
void code_flow_cleanup(struct code_flow *flow);

/* False if no instruction starts at `address`. */
bool code_flow_find(const struct code_flow *flow, uint64_t address, size_t *index);
/* Does nothing and gives false if no instruction starts at `address`. */
bool code_flow_mark(struct code_flow *flow, uint64_t address, enum entrance entrance);
/* The direct jumps to an instruction. Each `value` is the index of one. */
const struct keyed *code_flow_jumps_to(const struct code_flow *flow, size_t index, size_t *count);
/* Whether the only way to an instruction is through the one before it. */
bool code_flow_is_straight(const struct code_flow *flow, size_t index);
