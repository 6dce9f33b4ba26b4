#include "events/event_catalog.h"

#include "events/pmu.h"
#include "events/system_files.h"
#include "events/tracepoints.h"

#include <limits.h>
#include <stdio.h>

#define HARDWARE(name, alias, id)                                                                  \
    {                                                                                              \
        EVENT_HARDWARE, name, alias, NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id                  \
    }
#define SOFTWARE(name, alias, id)                                                                  \
    {                                                                                              \
        EVENT_SOFTWARE, name, alias, NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id                  \
    }

static const struct catalog_entry generic_events[] = {
    HARDWARE("branch-instructions", "branches", BRANCH_INSTRUCTIONS),
    HARDWARE("branch-misses", NULL, BRANCH_MISSES),
    HARDWARE("bus-cycles", NULL, BUS_CYCLES),
    HARDWARE("cache-misses", NULL, CACHE_MISSES),
    HARDWARE("cache-references", NULL, CACHE_REFERENCES),
    HARDWARE("cpu-cycles", "cycles", CPU_CYCLES),
    HARDWARE("instructions", NULL, INSTRUCTIONS),
    HARDWARE("ref-cycles", NULL, REF_CPU_CYCLES),
    HARDWARE("stalled-cycles-backend", "idle-cycles-backend", STALLED_CYCLES_BACKEND),
    HARDWARE("stalled-cycles-frontend", "idle-cycles-frontend", STALLED_CYCLES_FRONTEND),
    SOFTWARE("alignment-faults", NULL, ALIGNMENT_FAULTS),
    SOFTWARE("bpf-output", NULL, BPF_OUTPUT),
    SOFTWARE("cgroup-switches", NULL, CGROUP_SWITCHES),
    SOFTWARE("context-switches", "cs", CONTEXT_SWITCHES),
    SOFTWARE("cpu-clock", NULL, CPU_CLOCK),
    SOFTWARE("cpu-migrations", "migrations", CPU_MIGRATIONS),
    SOFTWARE("dummy", NULL, DUMMY),
    SOFTWARE("emulation-faults", NULL, EMULATION_FAULTS),
    SOFTWARE("major-faults", NULL, PAGE_FAULTS_MAJ),
    SOFTWARE("minor-faults", NULL, PAGE_FAULTS_MIN),
    SOFTWARE("page-faults", "faults", PAGE_FAULTS),
    SOFTWARE("task-clock", NULL, TASK_CLOCK),
};

/* A cache event is CACHE[-OPERATION][-RESULT]. Each word's first spelling is the one listed. */
enum { SPELLINGS_MAX = 5, OPERATION_SHIFT = 8, RESULT_SHIFT = 16 };
typedef const char *const spellings[SPELLINGS_MAX];

static spellings caches[PERF_COUNT_HW_CACHE_MAX] = {
    {"L1-dcache", "l1-data", "l1-d", "l1d"},
    {"L1-icache", "l1-instruction", "l1-i", "l1i"},
    {"LLC", "L2"},
    {"dTLB", "d-tlb", "data-tlb"},
    {"iTLB", "i-tlb", "instruction-tlb"},
    {"branch", "bpu", "btb", "bpc"},
    {"node"},
};
static spellings operations[PERF_COUNT_HW_CACHE_OP_MAX] = {
    {"load", "loads", "read"},
    {"store", "stores", "write"},
    {"prefetch", "prefetches", "speculative-read", "speculative-load"},
};
static spellings results[PERF_COUNT_HW_CACHE_RESULT_MAX] = {
    {"refs", "reference", "ops", "access"},
    {"misses", "miss"},
};

static bool cache_has_operation(unsigned cache, unsigned operation)
{
    if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
        return operation == PERF_COUNT_HW_CACHE_OP_READ;
    return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* If `*text` starts with one of the words, steps over it and the dash that follows. */
static bool take_word(const char **text, spellings *words, unsigned count, unsigned *index)
{
    for (unsigned word = 0; word < count; word++) {
        for (unsigned i = 0; i < SPELLINGS_MAX && words[word][i]; i++) {
            size_t length = strlen(words[word][i]);
            if (strncasecmp(*text, words[word][i], length) != 0)
                continue;
            const char *rest = *text + length;
            if (*rest && (*rest != '-' || !rest[1]))
                continue;
            *text = rest + (*rest == '-');
            *index = word;
            return true;
        }
    }
    return false;
}

static bool find_cache_event(const char *name, uint64_t *config)
{
    unsigned cache = 0, operation = 0, result = 0;
    if (!take_word(&name, caches, COUNT_OF(caches), &cache))
        return false;
    take_word(&name, operations, COUNT_OF(operations), &operation);
    take_word(&name, results, COUNT_OF(results), &result);
    *config = cache | operation << OPERATION_SHIFT | result << RESULT_SHIFT;
    return !*name && cache_has_operation(cache, operation);
}

bool event_catalog_find(const char *name, uint32_t *type, uint64_t *config)
{
    for (size_t i = 0; i < COUNT_OF(generic_events); i++) {
        const struct catalog_entry *entry = &generic_events[i];
        if (strcmp(name, entry->name) == 0 || (entry->alias && strcmp(name, entry->alias) == 0)) {
            *type = entry->type;
            *config = entry->config;
            return true;
        }
    }
    *type = PERF_TYPE_HW_CACHE;
    return find_cache_event(name, config);
}

struct walk {
    catalog_visitor *visit;
    void *context;
};

static struct error *visit_cache_operation(const struct walk *walk, unsigned cache,
                                           unsigned operation)
{
    char name[NAME_MAX];
    struct catalog_entry entry = {.kind = EVENT_CACHE,
                                  .name = name,
                                  .type = PERF_TYPE_HW_CACHE,
                                  .config = cache | operation << OPERATION_SHIFT};
    snprintf(name, sizeof name, "%s-%s", caches[cache][0], operations[operation][1]);
    /* cppcheck-suppress returnDanglingLifetime */
    TRY(walk->visit(walk->context, &entry));
    snprintf(name, sizeof name, "%s-%s-misses", caches[cache][0], operations[operation][0]);
    entry.config |= PERF_COUNT_HW_CACHE_RESULT_MISS << RESULT_SHIFT;
    /* cppcheck-suppress returnDanglingLifetime */
    return walk->visit(walk->context, &entry);
}

static struct error *visit_cache_events(const struct walk *walk)
{
    for (unsigned cache = 0; cache < COUNT_OF(caches); cache++)
        for (unsigned operation = 0; operation < COUNT_OF(operations); operation++)
            if (cache_has_operation(cache, operation))
                TRY(visit_cache_operation(walk, cache, operation));
    return NULL;
}

static struct error *visit_events_of_pmu(const struct walk *walk, const struct pmu *pmu,
                                         struct arena *arena)
{
    const char *directory = arena_printf(arena, "%s/events", pmu->directory);
    TRY_ALLOC(directory);
    if (access(directory, R_OK) != 0)
        return NULL;
    AUTO(vec) string_vec names = {0};
    TRY(directory_list(directory, arena, &names));
    VEC_EACH (name, &names) {
        char terms[SYSFS_LINE_SIZE];
        /* A file with a suffix describes an event: NAME.scale, NAME.unit. */
        if (strchr(*name, '.') || !pmu_read_event(pmu, *name, "", terms))
            continue;
        struct catalog_entry entry = {.kind = EVENT_PMU, .terms = terms, .type = pmu->type};
        TRY_ALLOC(entry.name = arena_printf(arena, "%s/%s/", pmu->name, *name));
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(walk->visit(walk->context, &entry));
    }
    return NULL;
}

static struct error *visit_pmu_events(const struct walk *walk, const struct event_sources *sources)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) pmu_vec pmus = {0};
    TRY(pmus_list(sources, &arena, &pmus));
    VEC_EACH (pmu, &pmus)
        TRY(visit_events_of_pmu(walk, pmu, &arena));
    return NULL;
}

static struct error *visit_tracepoint(void *context, const char *system, const char *name)
{
    const struct walk *walk = context;
    char full_name[2 * (NAME_MAX + 1)];
    snprintf(full_name, sizeof full_name, "%s:%s", system, name);
    struct catalog_entry entry = {
        .kind = EVENT_TRACEPOINT, .name = full_name, .type = PERF_TYPE_TRACEPOINT};
    /* cppcheck-suppress returnDanglingLifetime */
    return walk->visit(walk->context, &entry);
}

struct error *event_catalog_each(const struct event_sources *sources, enum event_kind kind,
                                 catalog_visitor *visit, void *context)
{
    struct walk walk = {visit, context};
    if (kind == EVENT_CACHE)
        return visit_cache_events(&walk);
    if (kind == EVENT_PMU)
        return visit_pmu_events(&walk, sources);
    if (kind == EVENT_TRACEPOINT) {
        const char *root = NULL;
        TRY(tracefs_root(sources, &root));
        return tracepoints_each(root, "*", "*", visit_tracepoint, &walk);
    }
    for (size_t i = 0; i < COUNT_OF(generic_events); i++)
        if (generic_events[i].kind == kind)
            TRY(visit(context, &generic_events[i]));
    return NULL;
}
