/* The threads behind a row. The profile must be `by_thread`. */
#pragma once

#include "analysis/report/rows.h"

struct thread_share {
    struct zoom zoom; /* It selects one thread, or all that have one name. */
    uint64_t period;
    size_t thread_count;
};

typedef VEC(struct thread_share) thread_share_vec;

/* Gives the largest first. A name that several threads have comes before them, with their sum. */
struct error *row_threads(const struct rows *rows, uint32_t row, thread_share_vec *out);
