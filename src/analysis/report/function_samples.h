/* Reads the recordings again, for the single samples behind a function's row. */
#pragma once

#include "analysis/report/rows.h"

struct function_samples {
    const struct rows *rows; /* Their events, filters and zoom choose the samples. */
    const struct profile_function *function; /* It must have a symbol. */
    bool in_callers;                         /* The function may be anywhere on the stack. */
    unsigned limit;
    void (*visit)(void *context, const struct hit *hit, const struct stack *stack);
    void *context;
    unsigned count; /* It starts as 0, and counts the calls of `visit`. */
};

/* Visits the first `limit` such samples, in order of time within each recording. */
struct error *function_samples_visit(struct function_samples *samples);
