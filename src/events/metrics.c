#include "events/metrics.h"

#include "base/clock.h"
#include "events/event_catalog.h"

#include <stdio.h>

#define CACHE_READS(cache, result)                                                                 \
    (PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_OP_READ << 8 |                              \
     PERF_COUNT_HW_CACHE_RESULT_##result << 16)
#define MISS_RATIO(cache, unit)                                                                    \
    {                                                                                              \
        PERF_TYPE_HW_CACHE, CACHE_READS(cache, MISS), CACHE_READS(cache, ACCESS), unit, true       \
    }

static const struct ratio {
    uint32_t type;
    uint64_t config, divisor;
    const char *unit;
    bool is_percent;
} ratios[] = {
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERF_COUNT_HW_CPU_CYCLES, "insn per cycle"},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
     "of all branches", true},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, PERF_COUNT_HW_CACHE_REFERENCES,
     "of all cache refs", true},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND, PERF_COUNT_HW_CPU_CYCLES,
     "frontend cycles idle", true},
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_STALLED_CYCLES_BACKEND, PERF_COUNT_HW_CPU_CYCLES,
     "backend cycles idle", true},
    MISS_RATIO(L1D, "of all L1-dcache accesses"),
    MISS_RATIO(L1I, "of all L1-icache accesses"),
    MISS_RATIO(LL, "of all LL-cache accesses"),
    MISS_RATIO(DTLB, "of all dTLB cache accesses"),
    MISS_RATIO(ITLB, "of all iTLB cache accesses"),
};

/* What an event counts, whichever PMU's encoding it has. */
struct meaning {
    uint32_t type, pmu;
    uint64_t config;
};

/* On a hybrid machine, cpu_core/instructions/ has the raw code that sysfs gives for that name. */
static struct meaning meaning_of(const struct event_spec *event)
{
    const struct perf_event_attr *attr = &event->attr;
    if (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE)
        return (struct meaning){attr->type, (uint32_t)(attr->config >> PERF_PMU_TYPE_SHIFT),
                                attr->config & PERF_HW_EVENT_MASK};
    struct meaning meaning = {.pmu = attr->type};
    char name[64];
    if (sscanf(event->name, "%*[^/]/%63[^/]/", name) == 1 &&
        event_catalog_find(name, &meaning.type, &meaning.config))
        return meaning;
    return (struct meaning){attr->type, 0, attr->config};
}

static bool share_a_cgroup(const struct event_spec *a, const struct event_spec *b)
{
    return !strcmp(a->cgroup ?: "", b->cgroup ?: "");
}

/* Returns the cell of the event with `config` that counts on the same PMU and in the same modes. */
static const struct counts_cell *companion(const struct counts *counts,
                                           const struct counts_part *part,
                                           const struct event_spec *event, uint64_t config)
{
    struct meaning wanted = meaning_of(event);
    VEC_EACH (other, &counts->events->specs) {
        struct meaning found = meaning_of(other);
        if (found.type == wanted.type && found.pmu == wanted.pmu && found.config == config &&
            other->attr.exclude_user == event->attr.exclude_user && !other->unsupported &&
            other->attr.exclude_kernel == event->attr.exclude_kernel &&
            share_a_cgroup(other, event))
            return &part->cells[other - counts->events->specs.items];
    }
    return NULL;
}

static const struct counts_cell *clock_of(const struct counts *counts,
                                          const struct counts_part *part,
                                          const struct event_spec *event)
{
    VEC_EACH (other, &counts->events->specs)
        if (event_is_clock(other) && share_a_cgroup(other, event))
            return &part->cells[other - counts->events->specs.items];
    return NULL;
}

static double divide(double value, double divisor)
{
    return divisor > 0 ? value / divisor : NAN;
}

struct metric metric_of(const struct counts *counts, const struct counts_part *part, size_t event)
{
    const struct event_spec *spec = &counts->events->specs.items[event];
    if (spec->unsupported)
        return (struct metric){NAN};
    double value = part->cells[event].time_running.mean > 0 ? part->cells[event].value.mean : NAN;
    if (event_is_clock(spec))
        return (struct metric){divide(value * NS_PER_MS, counts->elapsed.mean), "CPUs utilized",
                               .decimals = 3};
    struct meaning meaning = meaning_of(spec);
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        if (ratio->type != meaning.type || ratio->config != meaning.config)
            continue;
        const struct counts_cell *divisor = companion(counts, part, spec, ratio->divisor);
        if (divisor)
            return (struct metric){
                divide((ratio->is_percent ? 100 : 1) * value, divisor->value.mean), ratio->unit,
                ratio->is_percent, .decimals = 2};
    }
    const struct counts_cell *clock = clock_of(counts, part, spec);
    if (!clock || *event_unit(spec))
        return (struct metric){NAN};
    double per_ns = divide(value, clock->value.mean * NS_PER_MS);
    if (meaning.type == PERF_TYPE_HARDWARE && meaning.config == PERF_COUNT_HW_CPU_CYCLES)
        return (struct metric){per_ns, "GHz", .decimals = 3};
    return (struct metric){per_ns * NS_PER_SECOND, "/sec", .is_rate = true, .decimals = 3};
}
