#include "record/heap/tick_clock.h"

#include "base/file.h"
#include "base/sort.h"
#include "preload/protocol.h"

/* A realloc is reported when it ends, with the time at which it began. */
#define KEPT_NS (10 * NS_PER_SECOND)

enum { ATTEMPTS = 5 };

bool tsc_is_reliable(void)
{
    char name[sizeof "tsc-early"];
    return file_read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", name,
                          sizeof name) &&
           !strcmp(name, "tsc");
}

/* The narrowest attempt is one that nothing interrupted. */
static struct clock_reading read_both(const struct tick_clock *clock)
{
    struct clock_reading best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (unsigned i = 0; i < ATTEMPTS; i++) {
        uint64_t before = heap_time(clock->flags);
        uint64_t ns = clock_ns(clock->clock);
        uint64_t width = heap_time(clock->flags) - before;
        if (width < narrowest)
            best = (struct clock_reading){before + width / 2, ns};
        narrowest = MIN(narrowest, width);
    }
    return best;
}

struct error *tick_clock_read(struct tick_clock *clock, uint64_t needed_from)
{
    struct clock_reading *readings = clock->readings.items;
    size_t half = clock->readings.count / 2;
    if (half && readings[half].ns + KEPT_NS < needed_from) {
        clock->readings.count -= half;
        memmove(readings, readings + half, clock->readings.count * sizeof *readings);
    }
    struct clock_reading now = read_both(clock);
    struct clock_reading last =
        clock->readings.count ? VEC_LAST(&clock->readings) : (struct clock_reading){0};
    if (now.ticks > last.ticks && now.ns > last.ns)
        TRY_ALLOC(VEC_APPEND(&clock->readings, &now, 1));
    return NULL;
}

uint64_t tick_clock_convert_slowly(struct tick_clock *clock, uint64_t ticks)
{
    const struct clock_reading *readings = clock->readings.items;
    size_t below = count_at_or_below(readings, clock->readings.count, sizeof *readings, ticks);
    if (below == clock->readings.count)
        return UINT64_MAX;
    if (!below)
        return readings[0].ns;
    clock->from = readings[below - 1];
    clock->length = readings[below].ticks - clock->from.ticks;
    clock->ns_per_tick = (double)(readings[below].ns - clock->from.ns) / (double)clock->length;
    return clock->from.ns + (uint64_t)((double)(ticks - clock->from.ticks) * clock->ns_per_tick);
}
