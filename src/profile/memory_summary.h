/* What heads a report of memory accesses: the share that inference covers, or latency by level. */
#pragma once

#include "profile/access.h"
#include "profile/filter.h"

enum { LEVELS_MAX = 64 };

struct level_summary {
    uint64_t data_source; /* only its operation and level */
    uint64_t samples, weight, longest;
};

struct memory_summary {
    struct coverage coverage;
    VEC(struct level_summary) levels; /* of samples with a weight; heaviest first */
};

/* Keeps the LEVELS_MAX heaviest levels. */
struct error *memory_summarize(struct session *session, const struct filter_spec *chosen,
                               struct memory_summary *out);

static inline void memory_summary_cleanup(struct memory_summary *summary)
{
    vec_cleanup(&summary->levels);
}
