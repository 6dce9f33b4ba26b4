#include "analysis/page/time_axis.h"

#include "analysis/profile/timing.h"
#include "base/clock.h"

/*
 * Slots of 20 ms show a stall of 50 ms, so they are kept for up to an hour. Short slots keep
 * samples apart, so very large recordings get long ones, to keep the page small.
 */
enum { USUAL_SLOTS = 1000, MOST_SLOTS = 180000, MOST_SAMPLES_APART = 4000000 };
#define STALL_QUANTUM (20 * NS_PER_MS)

/* Returns 1, 2 or 5 times a power of ten, from a millisecond. */
static uint64_t round_quantum(uint64_t duration, uint64_t most_slots)
{
    static const unsigned STEPS[] = {1, 2, 5};
    for (uint64_t power = NS_PER_MS;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(STEPS); i++)
            if (duration / (power * STEPS[i]) < most_slots)
                return power * STEPS[i];
}

struct time_axis time_axis_choose(struct session *const *sessions, size_t count, struct span lives)
{
    uint64_t duration = 0, samples = 0;
    for (size_t i = 0; i < count; i++) {
        duration = MAX(duration, session_duration(sessions[i]));
        samples += session_totals(sessions[i])->samples;
    }
    uint64_t first = session_totals(sessions[0])->first_time, start = first;
    if (lives.from < lives.until) {
        start = MIN(first, lives.from);
        duration = MAX(first + duration, lives.until) - start;
    }
    uint64_t quantum = round_quantum(duration, USUAL_SLOTS);
    if (quantum > STALL_QUANTUM && samples <= MOST_SAMPLES_APART)
        quantum = MAX(STALL_QUANTUM, round_quantum(duration, MOST_SLOTS));
    return (struct time_axis){.quantum = quantum,
                              .origin = start - start % quantum,
                              .lead = first / quantum - start / quantum,
                              .slots = (start + duration) / quantum - start / quantum + 1};
}

uint64_t time_axis_slot(const struct time_axis *axis, const struct profile *profile,
                        const struct profile_context *context)
{
    return axis->lead + context_time_slot(profile, context);
}
