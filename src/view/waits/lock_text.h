/* The output of `lock contention`, in perf's columns. */
#pragma once

#include "analysis/waits/lock_contention.h"

struct lock_style {
    enum lock_grouping grouping;
    byte_vec measures;     /* Each is an enum lock_measure. */
    const char *separator; /* With one, times are in nanoseconds and nothing is padded. */
    uint64_t rows;         /* With 0, all are shown. */
    bool no_heading;
};

void lock_contention_print(const struct lock_contention *contention, const struct lock_style *style,
                           struct output *out);
