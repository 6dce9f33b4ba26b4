#include "record/waits/storm.h"

#include "base/clock.h"
#include "base/workers.h"

#include <errno.h>
#include <math.h>
#include <sys/ioctl.h>

/* Two stacks for each switch take some microseconds, so this rate costs a CPU about 1%. */
enum { SWITCHES_PER_CPU_SECOND = 1500, CPUS_MAX = 16, BURST = 1000 };
/* After this much quiet every stack is taken again, so the end of a long stall has its waker. */
static const double QUIET_SECONDS = 0.02;

struct error *storm_update(struct storm *storm, const struct counters *counters, uint64_t switches,
                           uint64_t time)
{
    double rate = SWITCHES_PER_CPU_SECOND * MIN(workers_count(0), CPUS_MAX);
    double seconds = storm->time ? (double)(time - storm->time) / NS_PER_SECOND : 0;
    storm->time = time;
    storm->debt = fmin(fmax(storm->debt + (double)switches - rate * seconds, 0), BURST);
    bool is_on = storm->debt >= BURST - (storm->is_on ? rate * QUIET_SECONDS : 0);
    if (is_on == storm->is_on)
        return NULL;
    storm->is_on = is_on;
    VEC_EACH (counter, &counters->open) {
        if (counters->events->specs.items[counter_listed_event(counter)].is_expendable &&
            ioctl(counter->fd, is_on ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0) != 0)
            return error_errno(errno, "cannot change the sampling of context switches");
    }
    return NULL;
}
