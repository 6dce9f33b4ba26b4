#include "analysis/explain/unnamed_search.h"

#include "base/workers.h"

#include <inttypes.h>

struct finding {
    const struct module *module; /* NULL until something is found */
    const struct module *rival;  /* another that has such a function, or NULL */
    struct address_context context;
    uint64_t distance; /* from the query's time */
};

struct search {
    const struct address_query *query;
    struct finding of_worker[WORKERS_MAX];
};

static bool is_better(const struct finding *a, const struct finding *b)
{
    if (a->distance != b->distance)
        return a->distance < b->distance;
    if (a->context.pid != b->context.pid)
        return a->context.pid < b->context.pid;
    return a->context.address < b->context.address;
}

/* Paths are interned. */
static void merge(struct finding *into, const struct finding *other)
{
    if (!other->module)
        return;
    const struct module *rival = into->rival ?: other->rival;
    if (!into->module) {
        *into = *other;
    } else if (into->module->path != other->module->path) {
        rival = other->module;
    } else if (is_better(other, into)) {
        *into = *other;
    }
    into->rival = rival;
}

static void consider(struct search *search, const struct hit *hit, uint64_t address,
                     const struct location *location)
{
    const struct address_query *query = search->query;
    const struct function *function = location->function;
    const struct module *module = location->module;
    if (!function || function->source != SOURCE_UNWIND_ENTRY || function->start != query->address ||
        (query->object && strcmp(module->name, query->object) != 0 &&
         strcmp(module->path, query->object) != 0))
        return;
    uint64_t time = hit->task.moment.time;
    struct finding found = {
        .module = module,
        .context = {.pid = hit->sample.pid,
                    .task = hit->task,
                    .address = address,
                    .privilege = location->in_kernel ? PRIVILEGE_KERNEL : PRIVILEGE_USER,
                    .kind = location->kind,
                    .was_sampled = true},
        .distance = MAX(time, query->time) - MIN(time, query->time)};
    merge(&search->of_worker[hit->worker], &found);
}

static struct error *consider_hit(void *context, const struct hit *hit)
{
    struct search *search = context;
    if (search->query->pid >= 0 && search->query->pid != hit->sample.pid)
        return NULL;
    consider(search, hit, hit->sample.ip, hit->location);
    struct stack stack;
    TRY(hit_stack(hit, UINT32_MAX, &stack));
    for (uint32_t i = 0; i < stack.count; i++)
        consider(search, hit, stack.frames[i].address, stack.frames[i].location);
    return NULL;
}

struct error *unnamed_search(struct session *session, const struct address_query *query,
                             struct address_context *out)
{
    struct search search = {query};
    TRY(session_scan(session, HIT_EVERYTHING, consider_hit, &search));
    struct finding best = {0};
    for (size_t i = 0; i < WORKERS_MAX; i++)
        merge(&best, &search.of_worker[i]);
    if (!best.module)
        return error_new(ERROR_NOT_FOUND,
                         "%s has no sample in or under [unnamed@0x%" PRIx64 "]%s%s",
                         recording_name(session_recording(session)), query->address,
                         query->object ? " of " : "", query->object ?: "");
    if (best.rival)
        return error_new(ERROR_USAGE,
                         "both %s and %s have such a function.\n"
                         "Ask for 'PATH+[unnamed@0x%" PRIx64 "]'.",
                         best.module->path, best.rival->path, query->address);
    *out = best.context;
    return NULL;
}
