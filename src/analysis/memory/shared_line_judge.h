/* Judges one cache line from its samples, and lists it if shared. It is private to sharing.c. */
#pragma once

#include "analysis/memory/shared_line.h"
#include "base/sort.h"

/* Open the describer, set `times`, and zero the rest, which is room for the work on one line. */
struct line_judge {
    struct line_describer describer;
    const struct running_times *times;
    VEC(struct keyed) order;
    VEC(struct line_sample) ordered, chosen;
    VEC(struct line_use) uses;
};

/* A line that held different heap blocks at different times is judged once for each such layout. */
struct error *line_judge_add(struct line_judge *judge, const struct line_sample *const *samples,
                             size_t count);
void line_judge_cleanup(struct line_judge *judge);

/* Returns what these counts are ranked by. */
uint64_t sharing_score(const struct sharing *sharing, const struct access_counts *counts);
