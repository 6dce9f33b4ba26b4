/*
 * Turns the times of the library's messages into times on the samples' clock. Both clocks are read
 * together now and then, and a time in between is interpolated, which follows NTP's corrections.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <time.h>

struct clock_reading {
    uint64_t ticks, ns;
};

/* Start with `{clock, flags}`, and call tick_clock_read before any message can be stamped. */
struct tick_clock {
    clockid_t clock;
    uint64_t flags; /* They are those of the library's settings. */
    VEC(struct clock_reading) readings;
    struct clock_reading from; /* The stretch that was last used starts here. */
    uint64_t length;           /* It has this many ticks. */
    double ns_per_tick;
};

/* Whether the kernel trusts the time-stamp counter to be the same on all CPUs. */
bool tsc_is_reliable(void);

/* Reads both clocks, and forgets the readings that lie long before `needed_from`. */
struct error *tick_clock_read(struct tick_clock *clock, uint64_t needed_from);
uint64_t tick_clock_convert_slowly(struct tick_clock *clock, uint64_t ticks);

/* A time after the last reading gives UINT64_MAX, and one before the first gives the first's. */
static inline uint64_t tick_clock_convert(struct tick_clock *clock, uint64_t ticks)
{
    uint64_t since = ticks - clock->from.ticks;
    if (UNLIKELY(since >= clock->length))
        return tick_clock_convert_slowly(clock, ticks);
    return clock->from.ns + (uint64_t)(int64_t)((double)(int64_t)since * clock->ns_per_tick);
}

static inline void tick_clock_cleanup(struct tick_clock *clock)
{
    vec_cleanup(&clock->readings);
}
