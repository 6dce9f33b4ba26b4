#include "record/overlap.h"

enum { HALF = 32, CPU_BITS = 15 };

static uint64_t place_of(const struct record_source *source)
{
    /* The tracker's becomes 0. */
    uint32_t event = (source->counter->event + 1) << 2 | source->counter->role;
    return (uint64_t)source->tid << HALF | event << CPU_BITS | (uint32_t)(source->counter->cpu + 1);
}

struct error *overlap_check(struct overlap *overlap, const struct perf_event_header *record,
                            const struct record_source *source, bool *is_duplicate)
{
    *is_duplicate = false;
    if (record->type == PERF_RECORD_LOST)
        return NULL;
    uint32_t birth = (uint32_t)table_get(&overlap->births, (uint64_t)source->tid);
    uint64_t claim = (uint64_t)birth << HALF | (uint32_t)(source->counter->fd + 1);
    uint64_t owner = table_get(&overlap->owners, place_of(source));
    if (owner && owner >> HALF == birth)
        *is_duplicate = owner != claim;
    else
        TRY_ALLOC(table_put(&overlap->owners, place_of(source), claim));
    if (record->type == PERF_RECORD_FORK && !*is_duplicate)
        TRY_ALLOC(table_put(&overlap->births, fork_body_of(record)->tid, source->time));
    return NULL;
}

void overlap_cleanup(struct overlap *overlap)
{
    table_cleanup(&overlap->owners);
    table_cleanup(&overlap->births);
}
