#include "analysis/heap/live_bytes.h"

#include "analysis/heap/heap_events.h"
#include "analysis/profile/timing.h"

static struct error *add_recording(const struct session *session, uint64_t quantum, u64_vec *peaks)
{
    const struct heap_history *history = machine_heap_history(session_machine(session));
    if (!history->changes.count)
        return NULL;
    uint64_t first = session_totals(session)->first_time / quantum;
    size_t slots = session_duration(session) / quantum + 2;
    TRY_ALLOC(VEC_RESIZE(peaks, MAX(peaks->count, slots)));
    uint64_t live = 0;
    size_t next = 0;
    for (size_t slot = 0; slot < slots; slot++) {
        uint64_t peak = live;
        for (; next < history->changes.count &&
               history->changes.items[next].time / quantum <= first + slot;
             next++) {
            live += heap_change_delta(&history->changes.items[next]);
            peak = MAX(peak, live);
        }
        peaks->items[slot] += peak;
    }
    return NULL;
}

struct error *live_bytes_by_slot(const struct profile *profile, u64_vec *peaks)
{
    for (size_t i = 0; profile->options.time_quantum && i < profile->sessions.count; i++)
        TRY(add_recording(profile->sessions.items[i], profile->options.time_quantum, peaks));
    return NULL;
}
