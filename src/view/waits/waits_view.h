/* The output of `locus waits`. */
#pragma once

#include "analysis/waits/critical_path.h"
#include "analysis/waits/stalls.h"

/* A part that is NULL is left out. */
struct waits_view {
    const struct thread_states *states;
    const struct wait_totals *totals;
    const struct critical_path *path;
    const stall_vec *stalls;
    uint64_t origin; /* Times are shown from this one on. */
    size_t rows;     /* The text has at most this many threads, and as many sites. */
    bool whole_stacks;
};

void waits_print_text(const struct waits_view *view, struct output *out);
void waits_print_json(const struct waits_view *view, struct output *out);
