#include "record/overlap.h"

#include "base/clock.h"

enum { HALF = 32, CPU_BITS = 15 };
/* Other CPUs' rings may still hold an ended thread's records, but not for this long. */
static const uint64_t ENDED_KEPT_NS = 5 * NS_PER_SECOND;

static uint64_t key_of(const struct record_source *source)
{
    /* The tracker's becomes 0. */
    uint32_t event = (source->counter->event + 1) << 2 | source->counter->role;
    return (uint64_t)source->tid << HALF | event << CPU_BITS | (uint32_t)(source->counter->cpu + 1);
}

static bool has_long_ended(const struct overlap *overlap, uint64_t tid, uint64_t now)
{
    uint64_t end = table_get(&overlap->exits, tid);
    return end && end >= table_get(&overlap->births, tid) && end + ENDED_KEPT_NS < now;
}

/* The thread of a key in `from` is the key shifted right by `shift`. */
static struct error *copy_living(const struct overlap *overlap, uint64_t now,
                                 const struct table *from, int shift, struct table *to)
{
    TABLE_EACH (slot, from)
        if (!has_long_ended(overlap, slot->key >> shift, now))
            TRY_ALLOC(table_put(to, slot->key, slot->value));
    return NULL;
}

static struct error *forget_ended_threads(struct overlap *overlap, uint64_t now)
{
    struct overlap kept = {.swept_at = now};
    struct error *error = copy_living(overlap, now, &overlap->owners, HALF, &kept.owners)
        ?: copy_living(overlap, now, &overlap->births, 0, &kept.births)
        ?: copy_living(overlap, now, &overlap->exits, 0, &kept.exits);
    overlap_cleanup(overlap);
    *overlap = kept;
    return error;
}

struct error *overlap_check(struct overlap *overlap, const struct perf_event_header *record,
                            const struct record_source *source, bool *is_duplicate)
{
    *is_duplicate = false;
    if (record->type == PERF_RECORD_LOST)
        return NULL;
    uint32_t birth = (uint32_t)table_get(&overlap->births, (uint64_t)source->tid);
    uint64_t claim = (uint64_t)birth << HALF | (uint32_t)(source->counter->fd + 1);
    uint64_t owner = table_get(&overlap->owners, key_of(source));
    if (owner && owner >> HALF == birth)
        *is_duplicate = owner != claim;
    else
        TRY_ALLOC(table_put(&overlap->owners, key_of(source), claim));
    if (record->type == PERF_RECORD_FORK && !*is_duplicate)
        TRY_ALLOC(table_put(&overlap->births, fork_body_of(record)->tid, source->time));
    if (record->type != PERF_RECORD_EXIT)
        return NULL;
    TRY_ALLOC(table_put(&overlap->exits, (uint64_t)source->tid, source->time));
    bool is_due = source->time > overlap->swept_at + ENDED_KEPT_NS;
    return is_due ? forget_ended_threads(overlap, source->time) : NULL;
}

void overlap_cleanup(struct overlap *overlap)
{
    table_cleanup(&overlap->owners);
    table_cleanup(&overlap->births);
    table_cleanup(&overlap->exits);
}
