#include "events/tally.h"

#include "base/clock.h"
#include "base/output.h"
#include "events/system_files.h"
#include "events/topology.h"

struct tallied_counter {
    struct counter counter;
    struct tally_cell *cell;
    struct counter_value last;
};

enum tool_event { TOOL_DURATION, TOOL_USER, TOOL_SYSTEM, TOOL_NONE };
const char *const tool_event_names[] = {"duration_time", "user_time", "system_time", NULL};

const char *tool_events_rewrite(struct arena *arena, const char *text)
{
    AUTO(output) struct output out = {0};
    while (*text) {
        size_t length = strcspn(text, ",{}"), bare = strcspn(text, ":,{}");
        bool is_tool = false;
        for (const char *const *name = tool_event_names; *name; name++)
            is_tool |= strlen(*name) == bare && !strncmp(*name, text, bare);
        if (is_tool) /* modifiers go both into its name and after the terms */
            output_printf(&out, "dummy/name=%.*s/", (int)length, text);
        size_t done = is_tool ? bare : 0;
        output_printf(&out, "%.*s", (int)(length + 1 - done), text + done);
        text += length + (text[length] != '\0');
    }
    return output_text(&out) ? arena_string(arena, output_text(&out)) : NULL;
}

static bool is_software(const struct event_spec *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static enum tool_event tool_event_of(const struct event_spec *event)
{
    /* A fallback to user mode adds ":u" to the name. */
    for (enum tool_event tool = 0; tool < TOOL_NONE; tool++)
        if (is_software(event, PERF_COUNT_SW_DUMMY) &&
            !strncmp(event->name, tool_event_names[tool], strlen(tool_event_names[tool])))
            return tool;
    return TOOL_NONE;
}

bool event_is_clock(const struct event_spec *event)
{
    return is_software(event, PERF_COUNT_SW_TASK_CLOCK) ||
           is_software(event, PERF_COUNT_SW_CPU_CLOCK);
}

const char *event_unit(const struct event_spec *event)
{
    if (event_is_clock(event))
        return "msec";
    if (tool_event_of(event) != TOOL_NONE)
        return "ns";
    return event->unit ? event->unit : "";
}

static unsigned id_or_zero(int32_t cpu, enum topology_level level)
{
    int32_t id = topology_id((uint32_t)cpu, level);
    return (unsigned)MAX(id, 0);
}

static struct tally_part part_of(struct tally *tally, const struct counter *counter)
{
    enum { FIELD_BITS = 20 };
    struct arena *arena = &tally->arena;
    if (tally->split == SPLIT_NONE)
        return (struct tally_part){""};
    if (tally->split == SPLIT_CPU)
        return (struct tally_part){arena_printf(arena, "CPU%d", counter->cpu), counter->cpu};
    if (tally->split == SPLIT_THREAD) {
        char comm[64];
        const char *name =
            system_file_line(comm, sizeof comm, "/proc/%d/comm", counter->tid) ? comm : "unknown";
        return (struct tally_part){arena_printf(arena, "%s-%d", name, counter->tid), counter->tid};
    }
    unsigned socket = id_or_zero(counter->cpu, TOPOLOGY_SOCKET);
    if (tally->split == SPLIT_SOCKET)
        return (struct tally_part){arena_printf(arena, "S%u", socket), socket};
    unsigned die = id_or_zero(counter->cpu, TOPOLOGY_DIE);
    unsigned core = id_or_zero(counter->cpu, TOPOLOGY_CORE);
    return (struct tally_part){arena_printf(arena, "S%u-D%u-C%u", socket, die, core),
                               ((uint64_t)socket << FIELD_BITS | die) << FIELD_BITS | core};
}

/* NULL when memory runs out. */
static struct tally_part *find_part(struct tally *tally, struct tally_part part)
{
    /* From the end, since the counters of a thread or a CPU come together. */
    for (size_t i = tally->parts.count; i-- > 0;)
        if (tally->parts.items[i].key == part.key)
            return &tally->parts.items[i];
    part.cells = arena_array(&tally->arena, tally->events->specs.count + 1, sizeof *part.cells);
    return part.name && part.cells && VEC_PUSH(&tally->parts, part) ? &VEC_LAST(&tally->parts)
                                                                    : NULL;
}

static int compare_parts(const void *first, const void *second)
{
    const struct tally_part *a = first, *b = second;
    return COMPARE(a->key, b->key);
}

struct error *tally_attach(struct tally *tally, const struct counters *counters)
{
    tally->counters.count = 0;
    if (tally->split == SPLIT_NONE)
        TRY_ALLOC(find_part(tally, part_of(tally, NULL)));
    VEC_EACH (known, &tally->parts)
        known->cpu_count = 0;
    VEC_EACH (counter, &counters->open) {
        struct tally_part *part = find_part(tally, part_of(tally, counter));
        TRY_ALLOC(part);
        part->cpu_count += counter->event == counters->open.items->event;
        part->cells[counter->event].has_counter = true;
        TRY_ALLOC(VEC_PUSH(&tally->counters,
                           (struct tallied_counter){*counter, &part->cells[counter->event]}));
    }
    VEC_SORT(&tally->parts, compare_parts);
    return NULL;
}

double count_scaled(const struct counter_value *value)
{
    if (!value->time_running || value->time_running >= value->time_enabled)
        return (double)value->count;
    return (double)value->count * (double)value->time_enabled / (double)value->time_running;
}

static void close_reading(struct tally_cell *cell, const struct event_spec *event,
                          const struct tally_times *times)
{
    enum tool_event tool = tool_event_of(event);
    if (tool != TOOL_NONE) {
        const uint64_t values[] = {times->elapsed, times->user, times->system};
        cell->sum = (double)values[tool];
        cell->enabled_sum = cell->running_sum = (double)times->elapsed;
    }
    double scale = event_is_clock(event) ? 1.0 / NS_PER_MS : event->scale > 0 ? event->scale : 1;
    series_add(&cell->value, cell->sum * scale);
    series_add(&cell->time_enabled, cell->enabled_sum);
    series_add(&cell->time_running, cell->running_sum);
    cell->sum = cell->enabled_sum = cell->running_sum = 0;
}

struct error *tally_read(struct tally *tally, const struct tally_times *times)
{
    VEC_EACH (tallied, &tally->counters) {
        struct counter_value now = tallied->last;
        TRY(counter_read(&tallied->counter, &now));
        struct counter_value growth = {now.count - tallied->last.count,
                                       now.time_enabled - tallied->last.time_enabled,
                                       now.time_running - tallied->last.time_running};
        tallied->last = now;
        /* Each is scaled alone, since each was multiplexed on its own CPU. */
        tallied->cell->sum += tally->no_scaling ? (double)growth.count : count_scaled(&growth);
        tallied->cell->enabled_sum += (double)growth.time_enabled;
        tallied->cell->running_sum += (double)growth.time_running;
    }
    VEC_EACH (part, &tally->parts)
        for (size_t i = 0; i < tally->events->specs.count; i++)
            close_reading(&part->cells[i], &tally->events->specs.items[i], times);
    series_add(&tally->elapsed, (double)times->elapsed);
    series_add(&tally->user, (double)times->user);
    series_add(&tally->system, (double)times->system);
    return NULL;
}

void tally_clear(struct tally *tally)
{
    VEC_EACH (part, &tally->parts)
        for (size_t i = 0; i < tally->events->specs.count; i++)
            part->cells[i] = (struct tally_cell){.has_counter = part->cells[i].has_counter};
    tally->elapsed = tally->user = tally->system = (struct series){0};
}

void tally_cleanup(struct tally *tally)
{
    vec_cleanup(&tally->parts);
    vec_cleanup(&tally->counters);
    arena_cleanup(&tally->arena);
}

/* The count of the event with `config` that counts in the same modes as `event`; or 0. */
static double companion(const struct tally *tally, const struct tally_part *part,
                        const struct event_spec *event, uint64_t config)
{
    for (size_t i = 0; i < tally->events->specs.count; i++) {
        const struct perf_event_attr *other = &tally->events->specs.items[i].attr;
        if (other->type == event->attr.type && other->config == config &&
            other->exclude_user == event->attr.exclude_user &&
            other->exclude_kernel == event->attr.exclude_kernel)
            return part->cells[i].value.mean;
    }
    return 0;
}

static double seconds_counted(const struct tally *tally, const struct tally_part *part)
{
    for (size_t i = 0; i < tally->events->specs.count; i++)
        if (event_is_clock(&tally->events->specs.items[i]))
            return part->cells[i].value.mean * NS_PER_MS / NS_PER_SECOND;
    return 0;
}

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

struct metric tally_metric(const struct tally *tally, const struct tally_part *part, size_t event)
{
    static const char *const rates[] = {"/sec", "K/sec", "M/sec", "G/sec"};
    const struct event_spec *spec = &tally->events->specs.items[event];
    double value = part->cells[event].value.mean, seconds = seconds_counted(tally, part);
    if (event_is_clock(spec) && tally->elapsed.mean > 0)
        return (struct metric){value * NS_PER_MS / tally->elapsed.mean, "CPUs utilized", false, 3};
    for (const struct ratio *ratio = ratios; ratio < ratios + COUNT_OF(ratios); ratio++) {
        if (ratio->type != spec->attr.type || ratio->config != spec->attr.config)
            continue;
        double divisor = companion(tally, part, spec, ratio->divisor);
        if (divisor > 0)
            return (struct metric){(ratio->is_percent ? 100 : 1) * value / divisor, ratio->unit,
                                   ratio->is_percent, 2};
    }
    if (seconds <= 0 || *event_unit(spec))
        return (struct metric){0};
    if (spec->attr.type == PERF_TYPE_HARDWARE && spec->attr.config == PERF_COUNT_HW_CPU_CYCLES)
        return (struct metric){value / seconds / NS_PER_SECOND, "GHz", false, 3};
    size_t rate = 0;
    for (value /= seconds; value >= 1000 && rate + 1 < COUNT_OF(rates); value /= 1000)
        rate++;
    return (struct metric){value, rates[rate], false, 3};
}
