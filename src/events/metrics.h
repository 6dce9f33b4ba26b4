/* The usual ratio of a count to the time or to another count. */
#pragma once

#include "events/counts.h"

struct metric {
    double value;     /* It is NaN where there is nothing to divide by. */
    const char *unit; /* It is like "insn per cycle", or NULL if the event never has a metric. */
    bool is_percent;
    bool is_rate; /* The value is the event's count for each second of CPU time. */
    int decimals;
};

struct metric metric_of(const struct counts *counts, const struct counts_part *part, size_t event);
