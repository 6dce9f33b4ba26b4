/* What heads a report of memory accesses: the share that inference covers, or latency by level. */
#pragma once

#include "analysis/memory/access.h"
#include "base/table.h"
#include "session/filter.h"

enum { LEVELS_MAX = 64 };

struct level_summary {
    uint64_t data_source; /* only its operation and level */
    uint64_t samples, weight, longest;
};

struct memory_summary {
    struct coverage coverage;
    VEC(struct level_summary) levels; /* of samples with a weight; heaviest first */
    struct table level_numbers;       /* while adding: from a data source to an index, plus 1 */
};

struct error *memory_summary_add(struct memory_summary *summary, const struct hit *hit);
struct error *memory_summary_merge(struct memory_summary *sum, const struct memory_summary *part);
/* Ends the adding, and keeps the LEVELS_MAX heaviest levels. */
void memory_summary_finish(struct memory_summary *summary);

/* All of that, for the chosen samples of a session. `out` is zeroed. */
struct error *memory_summarize(struct session *session, const struct filter_spec *chosen,
                               struct memory_summary *out);

static inline void memory_summary_cleanup(struct memory_summary *summary)
{
    vec_cleanup(&summary->levels);
    table_cleanup(&summary->level_numbers);
}
