/* Each frame's samples with its callees', which a pruned tree can no longer tell. */
#pragma once

#include "analysis/profile/paths.h"

struct function_total {
    uint32_t event, thread, frame;
    struct tally tally;
};

/* A zeroed one is empty. Rows with the same keys add up. */
struct function_totals {
    VEC(struct function_total) rows;
    bool by_thread; /* Otherwise a row's thread stands for all those of its recording. */
};

/* Tells threads apart unless that takes more than `limit` rows. */
struct error *function_totals_count(const struct paths *paths, size_t limit,
                                    struct function_totals *totals);
