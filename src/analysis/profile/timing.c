#include "analysis/profile/timing.h"

#include "base/clock.h"

uint64_t session_duration(const struct session *session)
{
    const struct session_totals *totals = session_totals(session);
    return totals->last_time > totals->first_time ? totals->last_time - totals->first_time : 0;
}

uint64_t session_wall_start(const struct session *session)
{
    const struct recording_header *header = recording_header(session_recording(session));
    if (header->wall_clock_ns && session_totals(session)->samples)
        return header->wall_clock_ns + session_totals(session)->first_time - header->clock_ns;
    uint64_t end = (uint64_t)MAX(header->storage.modified, 0) * NS_PER_SECOND;
    return end - MIN(end, session_duration(session));
}

uint64_t context_time_slot(const struct profile *profile, const struct profile_context *context)
{
    uint64_t quantum = profile->options.time_quantum;
    if (!quantum)
        return 0;
    const struct session *session =
        profile->sessions.items[profile->threads.items[context->thread].recording];
    uint64_t first = session_totals(session)->first_time / quantum;
    uint64_t last = first + session_duration(session) / quantum + 1;
    /* The clamp is for events that were recorded without times. */
    return MIN(MAX(context->time / quantum, first), last) - first;
}
