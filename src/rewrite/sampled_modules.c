#include "rewrite/sampled_modules.h"

/* The machine keeps every location that is resolved, so walking a stack is enough. */
static struct error *resolve_stack(UNUSED void *context, const struct hit *hit)
{
    struct stack stack;
    return event_has_stacks(hit->sample.event) ? hit_stack(hit, UINT32_MAX, &stack) : NULL;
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
    TRY(session_scan(session, GRAIN_ADDRESS, resolve_stack, NULL));
    const struct machine *machine = session_machine(session);
    AUTO(vec) VEC(bool) seen = {0};
    TRY_ALLOC(VEC_RESIZE(&seen, machine_module_count(machine)));
    for (uint32_t id = 0; id < machine_location_count(machine); id++) {
        const struct module *module = machine_location(machine, id)->module;
        if (!seen.items[module->id])
            TRY_ALLOC(VEC_PUSH(out, module));
        seen.items[module->id] = true;
    }
    VEC_SORT(out, compare_modules);
    return NULL;
}
