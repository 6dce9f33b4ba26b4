/*
 * Where to probe a piece of source so that each pass through it fires once. An optimiser scatters
 * a line's instructions, and also copies them: a copy needs a probe of its own, a later part of
 * the same pass must not have one.
 */
#pragma once

#include "arch/flow_graph.h"

/* What the line table says about one step of a flow graph. */
struct pass_mark {
    bool inside;       /* it belongs to the piece */
    bool leaves;       /* other source runs here; before the piece, if it is also inside */
    bool leaves_after; /* it is inside, and other source begins at the same address after it */
    bool is_empty;     /* it is inside only by a marker, and the instruction is another line's */
    uint32_t column;   /* with `line`, what tells a copy from a later part */
    uint32_t line;
    uint64_t instance; /* which inlined instance holds it; 0 if that is not known */
};

/*
 * Appends the addresses to probe. `marks` has one item for each step. `exact` says that they come
 * from statement markers, which stay in the source's order however the instructions move.
 */
struct error *passes_find(const struct flow_graph *graph, const struct pass_mark *marks, bool exact,
                          u64_vec *addresses);

/*
 * Inlined code may begin with the head of its own loop. If `address`, which passes_find gave, is
 * such a head, appends the steps that lead into it from outside; otherwise appends `address`.
 */
struct error *passes_before_loop(const struct flow_graph *graph, const struct pass_mark *marks,
                                 uint64_t address, u64_vec *addresses);
