/*
 * The shape of a call tree: its calls and their totals, which need nothing of the rows and so can
 * be worked out beside them. Until call_tree.c has finished them, a call's `label` is its site, its
 * `row` is the frame of that site, from the outermost, and a leaf's `next_in_row` is its entry.
 */
#pragma once

#include "analysis/report/call_tree.h"

/* The calls and leaves of one event and context key. */
struct tree_part {
    uint32_t member, context_key;
    uint32_t first_call, end_call, first_leaf, end_leaf;
    uint32_t first_root;
};

typedef VEC(struct tree_part) tree_part_vec;

/* Reads only what builder_key_entries has left in `builder`. */
struct error *call_shape_build(const struct row_builder *builder, bool expands,
                               struct call_tree *tree, tree_part_vec *parts);
