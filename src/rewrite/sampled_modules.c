#include "rewrite/sampled_modules.h"

#include "base/table.h"

#include <stdatomic.h>

enum { RECENT_BITS = 8, RECENT_STRETCH_BITS = 20 };

/* A mapping that has been marked, for the times at which the process has it. */
struct marked {
    const struct process *process;
    uint64_t start, size;
    struct span valid;
};

struct module_search {
    const struct machine *machine;
    size_t mapped_count;
    atomic_bool *is_sampled;                  /* It is indexed by a module's id. */
    struct marked recent[][1 << RECENT_BITS]; /* Each worker has a row. */
};

struct module_search *module_search_new(const struct session *session)
{
    AUTO(heap)
    struct module_search *search =
        calloc(1, sizeof *search + session_workers(session) * sizeof *search->recent);
    if (!search)
        return NULL;
    search->machine = session_machine(session);
    search->mapped_count = machine_module_count(search->machine);
    search->is_sampled = calloc(search->mapped_count + 1, sizeof *search->is_sampled);
    return search->is_sampled ? TAKE(search) : NULL;
}

void module_search_free(struct module_search *search)
{
    if (search)
        free(search->is_sampled);
    free(search);
}

/* Marks the address's module, and sets `*last` to the addresses that need no more marking. */
static struct error *mark(struct module_search *search, const struct hit *hit,
                          enum privilege privilege, uint64_t address, struct marked *last)
{
    struct moment moment = privilege == PRIVILEGE_KERNEL
                               ? machine_kernel_moment(search->machine, hit->task.moment.time)
                               : hit->task.moment;
    last->size = 0;
    if (privilege == PRIVILEGE_GUEST)
        return NULL;
    uint64_t hash = hash_pair((uintptr_t)moment.process, address >> RECENT_STRETCH_BITS);
    struct marked *recent = &search->recent[hit->worker][hash % (1 << RECENT_BITS)];
    if (recent->process == moment.process && address - recent->start < recent->size &&
        span_holds(recent->valid, moment.time)) {
        *last = *recent;
        return NULL;
    }
    struct span valid = ALL_TIME;
    const struct mapping *mapping = moment_mapping_during(&moment, address, &valid);
    if (!mapping)
        return NULL;
    *last = (struct marked){moment.process, mapping->start, mapping->end - mapping->start, valid};
    /* Code in anonymous memory belongs to a perf map or a jitdump, which only resolving finds. */
    if (mapping->module->kind == MODULE_REGION)
        return resolve(hit->resolver, &moment, privilege, ADDRESS_CODE, address,
                       &(const struct location *){NULL});
    *recent = *last;
    atomic_bool *flag = &search->is_sampled[mapping->module->id];
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
    return NULL;
}

/* Mappings tell the modules, so no symbol table is loaded unless a stack has to be unwound. */
static struct error *mark_sample(void *search, const struct hit *hit, UNUSED struct output *out)
{
    const struct sample *sample = &hit->sample;
    enum privilege privilege = privilege_of(sample->cpumode);
    struct marked last = {0};
    TRY(mark(search, hit, privilege, sample->ip, &last));
    uint64_t start = last.start, size = last.size;
    for (uint32_t i = 0; i < sample->callchain_size; i++) {
        uint64_t address = sample->callchain[i];
        if (LIKELY(address - start < size) && address < PERF_CONTEXT_MAX)
            continue;
        if (address >= PERF_CONTEXT_MAX) {
            privilege = address == PERF_CONTEXT_USER     ? PRIVILEGE_USER
                        : address == PERF_CONTEXT_KERNEL ? PRIVILEGE_KERNEL
                                                         : PRIVILEGE_GUEST;
            continue;
        }
        TRY(mark(search, hit, privilege, address, &last));
        start = last.start;
        size = last.size;
    }
    if (attr_needs_unwinding(&sample->event->attr) ||
        sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        TRY(hit_stack(hit, UINT32_MAX, &(struct stack){0}));
    return NULL;
}

struct visitor module_search_visitor(struct module_search *search)
{
    return (struct visitor){HIT_PAYLOAD, .hit = mark_sample, .context = search};
}

static int compare_modules(const void *left_item, const void *right_item)
{
    const struct module *left = *(const struct module *const *)left_item;
    const struct module *right = *(const struct module *const *)right_item;
    int order = strcmp(left->path, right->path);
    return order ? order : memcmp(&left->build_id, &right->build_id, sizeof left->build_id);
}

struct error *module_search_list(const struct module_search *search, module_vec *out)
{
    const struct machine *machine = search->machine;
    AUTO(vec) VEC(bool) was_resolved = {0};
    TRY_ALLOC(VEC_RESIZE(&was_resolved, machine_module_count(machine)));
    for (uint32_t id = 0; id < machine_location_count(machine); id++)
        was_resolved.items[machine_location(machine, id)->module->id] = true;
    for (uint32_t id = 0; id < was_resolved.count; id++)
        if (was_resolved.items[id] || (id < search->mapped_count && search->is_sampled[id]))
            TRY_ALLOC(VEC_PUSH(out, machine_module(machine, id)));
    VEC_SORT(out, compare_modules);
    return NULL;
}

struct error *sampled_modules(struct session *session, module_vec *out)
{
    AUTO(module_search) struct module_search *search = module_search_new(session);
    TRY_ALLOC(search);
    struct visitor visitor = module_search_visitor(search);
    TRY(session_visit(session, &visitor));
    return module_search_list(search, out);
}
