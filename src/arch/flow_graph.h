/* One function's instructions, and the ways in which control passes between them. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"
#include "base/vec.h"

#define NO_STEP UINT32_MAX

/* An instruction. The targets of an indirect jump are not known. */
struct flow_step {
    uint64_t address;
    uint64_t target; /* of a direct jump, or 0 */
    uint32_t shape;  /* equal for instructions that differ only in registers and constants */
    bool falls_through, is_padding;
    uint32_t next[2]; /* indexes, or NO_STEP */
    /* Control passes to a higher rank, except where it closes a loop. Dead padding has NO_STEP. */
    uint32_t rank;
};

/* Zeroed is empty. */
struct flow_graph {
    VEC(struct flow_step) steps; /* by address, once linked */
    u32_vec by_rank;
};

/* Adds a part of the function. Of an architecture that cannot be decoded, it adds nothing. */
struct error *flow_graph_add(struct flow_graph *graph, enum arch arch, struct bytes code,
                             uint64_t address);
/* Call once, when all parts are in. */
struct error *flow_graph_link(struct flow_graph *graph, uint64_t entry);
/* The step that starts at `address`, or NO_STEP. */
uint32_t flow_graph_find(const struct flow_graph *graph, uint64_t address);
void flow_graph_cleanup(struct flow_graph *graph);
