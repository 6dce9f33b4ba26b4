#include "record/waits/storm.h"

#include "base/clock.h"
#include "base/workers.h"

#include <math.h>

/* Two stacks for each switch take some microseconds, so this rate costs a CPU about 1%. */
enum { SWITCHES_PER_CPU_SECOND = 1500, CPUS_MAX = 16, BURST = 1000 };
/* After this much quiet every stack is taken again, so the end of a long stall has its waker. */
static const double QUIET_SECONDS = 0.02;

/*
 * A timer this slow mostly expires after the next tick, and so needs no change to the hardware's.
 */
enum { STORM_FREQUENCY = 99 };

void storm_plan(struct event_list *events, const struct sampling *sampling)
{
    VEC_EACH (spec, &events->specs)
        if (spec->is_default && spec->attr.freq && !sampling->frequency && !spec->attr.inherit_stat)
            spec->slow_frequency = MIN(spec->attr.sample_freq, STORM_FREQUENCY);
}

struct error *storm_follow(struct storm *storm, struct counters *counters, uint64_t switches,
                           uint64_t time)
{
    if (!storm->time)
        *storm = (struct storm){time, 0, SWITCHES_PER_CPU_SECOND * MIN(workers_count(0), CPUS_MAX)};
    double allowed = storm->rate * (double)(time - storm->time) / NS_PER_SECOND;
    storm->debt =
        fmin(fmax(storm->debt + (double)(switches - storm->switches) - allowed, 0), BURST);
    storm->time = time;
    storm->switches = switches;
    bool is_on = storm->debt >= BURST - (counters->in_storm ? storm->rate * QUIET_SECONDS : 0);
    return is_on == counters->in_storm ? NULL : counters_set_storm(counters, is_on);
}
