/* Counting a recording's records by type and by event. */
#pragma once

#include "base/table.h"
#include "perfdata/recording.h"
#include "perfdata/sample.h"

struct event_census {
    uint64_t samples, lost_samples;
};

/* A zeroed one is empty. */
struct census {
    uint64_t total;
    uint64_t by_type[RECORD_COMPRESSED2 + 1]; /* the rest count only in the total */
    VEC(struct event_census) by_event; /* by index; it may be shorter than the header's list */
    struct table counter_values;       /* the last that each id of a sampled group had */
};

struct error *census_add(struct census *census, const struct recording *recording,
                         const struct perf_event_header *record);
/* Adds the compressed records, which no block shows. Call it once, at the end. */
void census_finish(struct census *census, const struct recording *recording);
void census_cleanup(struct census *census);
