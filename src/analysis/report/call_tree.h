/*
 * The stacks behind a report's rows: a tree for each event and context key, with inlined frames
 * spelled out and every call knowing its row. It gives the children's sums in one walk, and the
 * call graphs are cut from it on demand.
 */
#pragma once

#include "analysis/report/rows.h"

struct row_builder;

/* A frame as a call graph shows it. */
struct graph_label {
    const struct profile_function *function;
    const char *line; /* It is NULL if the graph is by function. */
    uint64_t offset;  /* It is set if the graph is by address. */
};

/* Indices of calls and leaves start at 1, and 0 is none. */
struct call {
    uint32_t caller, first_callee, next_sibling;
    uint32_t label, row;
    uint32_t next_in_row;
    uint32_t enclosing; /* It is the nearest call of the same row that this one is inside. */
    struct tally total; /* It includes the callees. */
};

/* A leaf stands for an entry. Those with no stack or no row are in no row's list. */
struct leaf {
    uint32_t call; /* It is the innermost frame. */
    uint32_t next_in_row;
    struct tally tally;
};

struct call_tree {
    VEC(struct call) calls;
    VEC(struct leaf) leaves;
    VEC(struct graph_label) labels;
    u32_vec of_entry; /* It holds the innermost call of each of the profile's entries, or 0. */
};

/* This also sums the entries into rows, adds the rows of mere callers, and sums their children. */
struct error *call_tree_new(struct row_builder *builder, struct call_tree **out);
void call_tree_free(struct call_tree *tree);
DEFINE_CLEANUP(call_tree, call_tree_free)

/* Returns the innermost call of `row` at or above `call`, or 0. */
static inline uint32_t call_of_row(const struct call_tree *tree, uint32_t call, uint32_t row)
{
    while (call && tree->calls.items[call].row != row)
        call = tree->calls.items[call].caller;
    return call;
}
