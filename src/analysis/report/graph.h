/*
 * One row's call graph. It is built from the top down and only where it is above the threshold, so
 * the work follows what is shown.
 */
#pragma once

#include "analysis/report/call_tree.h"

struct graph_options {
    bool callers_first; /* The graph runs from callers to callees, and not the other way. */
    bool relative;      /* The threshold is a share of a branch's siblings, not of the whole. */
    double threshold;   /* It is in percent. */
    uint64_t whole;     /* The threshold is a share of this period, unless it is relative. */
    /* As in perf, a row's own samples show their whole stack. This starts them all at the row. */
    bool from_row;
};

struct graph_node {
    const struct graph_label *label; /* It is NULL for the root, which is node 0. */
    struct tally total;
    struct tally below; /* So much goes on to further frames, shown or not. */
    uint32_t parent;
    uint32_t first_child, child_count; /* The largest child is first. */
};

/* A zeroed graph is ready, and serves one thread. Each build reuses the memory of the last. */
struct graph {
    VEC(struct graph_node) nodes;
    struct graph_scratch *scratch;
};

/* `member` is an index into the rows' events. */
struct error *graph_build(struct graph *graph, const struct rows *rows, uint32_t row, size_t member,
                          const struct graph_options *options);
void graph_cleanup(struct graph *graph);

/* Returns true if all of a node's samples go on to one child, so that the two are one chain. */
static inline bool graph_node_continues(const struct graph *graph, const struct graph_node *node)
{
    return node->child_count == 1 &&
           graph->nodes.items[node->first_child].total.samples == node->total.samples;
}

static inline struct tally graph_node_own(const struct graph_node *node)
{
    return (struct tally){node->total.samples - node->below.samples,
                          node->total.period - node->below.period};
}

/* Gives the nodes at which at least `least_period` of stacks end, the largest first. */
struct error *graph_list_ends(const struct graph *graph, uint64_t least_period, u32_vec *out);

static inline uint64_t share_of_period(uint64_t period, double percent)
{
    double share = (double)period * (percent / 100);
    return share < (double)UINT64_MAX ? (uint64_t)share : UINT64_MAX;
}
