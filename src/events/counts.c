#include "events/counts.h"

#include "base/clock.h"
#include "base/output.h"
#include "events/system_files.h"

enum { CELLS_MAX = 1 << 22 };

struct counts_source {
    struct counts_cell *cell;
    struct counter_value last;
    bool is_one_cpu_of_thread, repeats_time;
};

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

const uint64_t *tool_event_time(const struct event_spec *event, const struct counts_times *times)
{
    const uint64_t *fields[] = {&times->elapsed, &times->user, &times->system};
    /* A fallback to user mode adds ":u" to the name. */
    for (size_t tool = 0; tool < COUNT_OF(fields); tool++)
        if (is_software(event, PERF_COUNT_SW_DUMMY) &&
            !strncmp(event->name, tool_event_names[tool], strlen(tool_event_names[tool])))
            return fields[tool];
    return NULL;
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
    if (tool_event_time(event, &(struct counts_times){0}))
        return "ns";
    return event->unit ? event->unit : "";
}

double event_scale(const struct event_spec *event)
{
    return event_is_clock(event) ? 1.0 / NS_PER_MS : event->scale > 0 ? event->scale : 1;
}

static struct cpu_place place_of(const struct counts *counts, int32_t cpu)
{
    bool is_known = counts->places && (uint32_t)cpu < counts->places->count;
    return is_known ? counts->places->items[cpu] : (struct cpu_place){0};
}

static uint64_t key_of(const struct counts *counts, enum counts_split split, int32_t cpu, pid_t tid)
{
    enum { FIELD_BITS = 20 };
    struct cpu_place place = place_of(counts, cpu);
    uint64_t die = (uint64_t)place.socket << FIELD_BITS | place.die;
    const uint64_t keys[] = {
        [SPLIT_CPU] = (uint32_t)cpu, [SPLIT_CORE] = die << FIELD_BITS | place.core,
        [SPLIT_DIE] = die,           [SPLIT_SOCKET] = place.socket,
        [SPLIT_NODE] = place.node,   [SPLIT_THREAD] = (uint32_t)tid};
    return keys[split];
}

static const char *name_part(struct counts *counts, const struct counter *counter, const char *comm)
{
    struct arena *arena = &counts->arena;
    struct cpu_place place = place_of(counts, counter->cpu);
    char line[64];
    switch (counts->split) {
    case SPLIT_CPU:
        return arena_printf(arena, "CPU%d", counter->cpu);
    case SPLIT_CORE:
        return arena_printf(arena, "S%u-D%u-C%u", place.socket, place.die, place.core);
    case SPLIT_DIE:
        return arena_printf(arena, "S%u-D%u", place.socket, place.die);
    case SPLIT_SOCKET:
        return arena_printf(arena, "S%u", place.socket);
    case SPLIT_NODE:
        return arena_printf(arena, "N%u", place.node);
    case SPLIT_THREAD:
        if (!comm && system_file_line(line, sizeof line, "/proc/%d/comm", counter->tid))
            comm = line;
        return arena_printf(arena, "%s-%d", comm ?: "unknown", counter->tid);
    default:
        return "";
    }
}

static struct error *find_part(struct counts *counts, const struct counter *counter,
                               const char *comm, struct counts_part **out)
{
    uint64_t key = key_of(counts, counts->split, counter->cpu, counter->tid);
    if ((*out = table_get_pointer(&counts->parts_by_key, key)))
        return NULL;
    size_t events = counts->events->specs.count;
    if (counts->parts.count * events > CELLS_MAX)
        return error_new(ERROR_LIMIT, "there are over %d counts to show, the limit", CELLS_MAX);
    struct counts_part *part =
        arena_array(&counts->arena, 1, sizeof *part + events * sizeof *part->cells);
    TRY_ALLOC(part && (part->name = name_part(counts, counter, comm)) &&
              VEC_PUSH(&counts->parts, part) &&
              table_put_pointer(&counts->parts_by_key, key, part));
    part->key = key;
    *out = part;
    return NULL;
}

struct error *counts_add_source(struct counts *counts, const struct counter *counter,
                                const char *comm)
{
    struct counts_part *part = NULL;
    TRY(find_part(counts, counter, comm, &part));
    struct counts_cell *cell = &part->cells[counter->event];
    /* A thread's counter on one CPU is enabled wherever the thread runs, but runs only there. */
    bool is_one_cpu = counter->tid != -1 && counter->cpu != -1;
    struct counts_source source = {cell, .is_one_cpu_of_thread = is_one_cpu,
                                   .repeats_time = is_one_cpu && cell->counter_count &&
                                                   cell->last_tid == counter->tid};
    TRY_ALLOC(VEC_PUSH(&counts->sources, source));
    cell->counter_count++;
    cell->last_tid = counter->tid;
    return NULL;
}

struct error *counts_attach(struct counts *counts, const struct counters *counters)
{
    VEC_EACH (source, &counts->sources)
        source->cell->counter_count = 0;
    counts->sources.count = 0;
    if (counts->split == SPLIT_NONE)
        TRY(find_part(counts, &(struct counter){0}, NULL, &(struct counts_part *){NULL}));
    VEC_EACH (counter, &counters->open)
        TRY(counts_add_source(counts, counter, NULL));
    return NULL;
}

/* Returns a count that ran for part of its time as it would be had it run throughout. */
static double scaled(const struct counts *counts, double count, double enabled, double running)
{
    return counts->no_scaling || running <= 0 || running >= enabled ? count
                                                                    : count * enabled / running;
}

static void add_growth(const struct counts *counts, struct counts_source *source,
                       struct counter_value now)
{
    double count = (double)(now.count - source->last.count);
    double enabled = (double)(now.time_enabled - source->last.time_enabled);
    double running = (double)(now.time_running - source->last.time_running);
    source->last = now;
    struct counts_cell *cell = source->cell;
    cell->scales_its_sum = source->is_one_cpu_of_thread;
    /* Each is scaled alone, since each was multiplexed on its own CPU. */
    cell->sum += cell->scales_its_sum ? count : scaled(counts, count, enabled, running);
    cell->enabled_sum += source->repeats_time ? 0 : enabled;
    cell->running_sum += running;
}

static void close_reading(const struct counts *counts, struct counts_cell *cell,
                          const struct event_spec *event, const struct counts_times *times)
{
    const uint64_t *time = counts->has_stored_times ? NULL : tool_event_time(event, times);
    if (time) {
        cell->sum = (double)*time;
        cell->enabled_sum = cell->running_sum = (double)times->elapsed;
    } else if (cell->scales_its_sum) {
        cell->sum = scaled(counts, cell->sum, cell->enabled_sum, cell->running_sum);
    }
    series_add(&cell->value, cell->sum * event_scale(event));
    series_add(&cell->time_enabled, cell->enabled_sum);
    series_add(&cell->time_running, cell->running_sum);
    cell->sum = cell->enabled_sum = cell->running_sum = 0;
}

/* Gives each CPU the sum over its core, for an event that has the term percore. */
static void share_within_cores(struct counts *counts, size_t event)
{
    struct counts_part **parts = counts->parts.items;
    for (size_t i = 0; i < counts->parts.count; i++) {
        uint64_t core = key_of(counts, SPLIT_CORE, (int32_t)parts[i]->key, -1);
        double before = 0;
        for (size_t j = 0; j < i; j++) {
            if (key_of(counts, SPLIT_CORE, (int32_t)parts[j]->key, -1) != core)
                continue;
            before = parts[j]->cells[event].sum;
            parts[j]->cells[event].sum += parts[i]->cells[event].sum;
        }
        parts[i]->cells[event].sum += before;
    }
}

static int compare_parts(const void *first, const void *second)
{
    const struct counts_part *const *a = first, *const *b = second;
    return COMPARE((*a)->key, (*b)->key);
}

void counts_update(struct counts *counts, const struct counter_value *values,
                   const struct counts_times *times)
{
    VEC_SORT(&counts->parts, compare_parts);
    for (size_t i = 0; i < counts->sources.count; i++)
        add_growth(counts, &counts->sources.items[i], values[i]);
    for (size_t i = 0; i < counts->events->specs.count; i++) {
        const struct event_spec *event = &counts->events->specs.items[i];
        if (event->is_per_core && counts->split == SPLIT_CPU)
            share_within_cores(counts, i);
        VEC_EACH (part, &counts->parts)
            close_reading(counts, &(*part)->cells[i], event, times);
    }
    series_add(&counts->elapsed, (double)times->elapsed);
    series_add(&counts->user, (double)times->user);
    series_add(&counts->system, (double)times->system);
}

void counts_clear(struct counts *counts)
{
    VEC_EACH (part, &counts->parts)
        for (size_t i = 0; i < counts->events->specs.count; i++) {
            struct counts_cell *cell = &(*part)->cells[i];
            cell->value = cell->time_enabled = cell->time_running = (struct series){0};
        }
    counts->elapsed = counts->user = counts->system = (struct series){0};
}

void counts_cleanup(struct counts *counts)
{
    vec_cleanup(&counts->parts);
    vec_cleanup(&counts->sources);
    table_cleanup(&counts->parts_by_key);
    arena_cleanup(&counts->arena);
}
