/* The page's axis of time, which is cut into slots of equal length. */
#pragma once

#include "analysis/profile/profile.h"
#include "base/sort.h"

/* A zeroed one is for a profile with no times. */
struct time_axis {
    uint64_t quantum; /* This is the length of a slot, and the profile's time quantum. */
    uint64_t origin;  /* Slot 0 of the first recording starts then. */
    uint64_t lead;    /* So many slots come before that of the first sample. */
    uint64_t slots;
};

/*
 * Several recordings each start at slot 0. The axis also covers `lives`, the time in which the
 * threads of a lone recording were seen, unless that is empty.
 */
struct time_axis time_axis_choose(struct session *const *sessions, size_t count, struct span lives);

uint64_t time_axis_slot(const struct time_axis *axis, const struct profile *profile,
                        const struct profile_context *context);

/* Returns the nanoseconds from the start of the axis. */
static inline uint64_t time_axis_offset(const struct time_axis *axis, uint64_t time)
{
    return time - MIN(time, axis->origin);
}
