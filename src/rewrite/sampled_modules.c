#include "rewrite/sampled_modules.h"

#include <stdatomic.h>

struct search {
    const struct machine *machine;
    atomic_bool *is_sampled; /* It is indexed by a module's id. */
};

/* Marks the address's module, and sets `*last` to its mapping or to NULL. */
static struct error *mark(const struct search *search, const struct hit *hit,
                          enum privilege privilege, uint64_t address, const struct mapping **last)
{
    struct moment moment = privilege == PRIVILEGE_KERNEL
                               ? machine_kernel_moment(search->machine, hit->task.moment.time)
                               : hit->task.moment;
    *last = privilege == PRIVILEGE_GUEST ? NULL : moment_mapping(&moment, address);
    if (!*last)
        return NULL;
    /* Code in anonymous memory belongs to a perf map or a jitdump, which only resolving finds. */
    if ((*last)->module->kind == MODULE_REGION)
        return resolve(hit->resolver, &moment, privilege, ADDRESS_CODE, address,
                       &(const struct location *){NULL});
    atomic_bool *flag = &search->is_sampled[(*last)->module->id];
    if (!atomic_load_explicit(flag, memory_order_relaxed))
        atomic_store_explicit(flag, true, memory_order_relaxed);
    return NULL;
}

/* Mappings tell the modules, so no symbol table is loaded unless a stack has to be unwound. */
static struct error *mark_sample(void *context, const struct hit *hit, UNUSED struct output *out)
{
    const struct search *search = context;
    const struct sample *sample = &hit->sample;
    enum privilege privilege = privilege_of(sample->cpumode);
    const struct mapping *last = NULL;
    TRY(mark(search, hit, privilege, sample->ip, &last));
    for (uint32_t i = 0; i < sample->callchain_size; i++) {
        uint64_t address = sample->callchain[i];
        if (address >= PERF_CONTEXT_MAX)
            privilege = address == PERF_CONTEXT_USER     ? PRIVILEGE_USER
                        : address == PERF_CONTEXT_KERNEL ? PRIVILEGE_KERNEL
                                                         : PRIVILEGE_GUEST;
        else if (!last || address - last->start >= last->end - last->start)
            TRY(mark(search, hit, privilege, address, &last));
    }
    struct stack stack = {0};
    if (attr_needs_unwinding(&sample->event->attr) ||
        sample->event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK)
        TRY(hit_stack(hit, UINT32_MAX, &stack));
    return NULL;
}

static int compare_modules(const void *left_item, const void *right_item)
{
    const struct module *left = *(const struct module *const *)left_item;
    const struct module *right = *(const struct module *const *)right_item;
    int order = strcmp(left->path, right->path);
    return order ? order : memcmp(&left->build_id, &right->build_id, sizeof left->build_id);
}

struct error *sampled_modules(struct session *session, module_vec *out)
{
    const struct machine *machine = session_machine(session);
    AUTO(heap)
    atomic_bool *is_sampled = calloc(machine_module_count(machine) + 1, sizeof *is_sampled);
    TRY_ALLOC(is_sampled);
    size_t mapped_count = machine_module_count(machine);
    TRY(session_visit(session,
                      &(struct visitor){HIT_PAYLOAD, .hit = mark_sample,
                                        .context = &(struct search){machine, is_sampled}}));
    AUTO(vec) VEC(bool) was_resolved = {0};
    TRY_ALLOC(VEC_RESIZE(&was_resolved, machine_module_count(machine)));
    for (uint32_t id = 0; id < machine_location_count(machine); id++)
        was_resolved.items[machine_location(machine, id)->module->id] = true;
    for (uint32_t id = 0; id < was_resolved.count; id++)
        if (was_resolved.items[id] || (id < mapped_count && is_sampled[id]))
            TRY_ALLOC(VEC_PUSH(out, machine_module(machine, id)));
    VEC_SORT(out, compare_modules);
    return NULL;
}
