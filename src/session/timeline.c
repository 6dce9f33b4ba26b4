#include "session/timeline.h"

#include "base/clock.h"

/* Threads are sampled for a little while after their EXIT record. */
#define FORGET_AFTER (2 * NS_PER_SECOND)

enum { LOOKAHEAD = 16 };

static bool keep(struct timeline *timeline, const struct perf_event_header *record, uint64_t time)
{
    if (!timeline->borrows)
        record = arena_copy(&timeline->copies, record, ALIGN_UP(record->size, 8U));
    return record && VEC_PUSH(&timeline->order, (struct keyed){time, (uintptr_t)record});
}

struct error *timeline_push(struct timeline *timeline, const struct perf_event_header *record,
                            uint64_t time)
{
    TRY_ALLOC(!machine_wants(record) || keep(timeline, record, time));
    return NULL;
}

bool timeline_has_due(const struct timeline *timeline, uint64_t horizon)
{
    VEC_EACH (kept, &timeline->order)
        if (kept->key <= horizon)
            return true;
    return false;
}

struct error *timeline_advance(struct timeline *timeline, uint64_t horizon)
{
    AUTO(timeline) struct timeline pending = *timeline;
    *timeline = (struct timeline){pending.recording, pending.machine, pending.forgive,
                                  pending.context, .forgotten_before = pending.forgotten_before};
    TRY_ALLOC(sort_keyed(pending.order.items, pending.order.count));
    VEC_EACH (kept, &pending.order) {
        if (kept->key > horizon) {
            TRY_ALLOC(keep(timeline, keyed_record(kept), kept->key));
            continue;
        }
        if (kept + LOOKAHEAD < pending.order.items + pending.order.count)
            for (size_t line = 0; line < 3; line++)
                prefetch((const uint8_t *)keyed_record(kept + LOOKAHEAD) + line * CACHE_LINE);
        struct side_record decoded;
        struct error *malformed =
            side_record_decode(timeline->recording, keyed_record(kept), &decoded);
        if (malformed)
            TRY(timeline->forgive ? timeline->forgive(timeline->context, malformed) : malformed);
        else
            TRY(machine_apply(timeline->machine, &decoded, kept->key));
    }
    return machine_settle(timeline->machine);
}

void timeline_release_before(struct timeline *timeline, uint64_t time)
{
    if (time <= timeline->forgotten_before + 2 * FORGET_AFTER)
        return;
    timeline->forgotten_before = time - FORGET_AFTER;
    machine_forget_before(timeline->machine, timeline->forgotten_before);
}

void timeline_cleanup(struct timeline *timeline)
{
    arena_cleanup(&timeline->copies);
    vec_cleanup(&timeline->order);
}
