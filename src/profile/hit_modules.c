#include "profile/hit_modules.h"

#include "base/table.h"
#include "base/workers.h"

/* For each worker, modules by id. */
struct seen {
    struct table modules[WORKERS_MAX];
};

static void seen_cleanup(struct seen *seen)
{
    for (size_t i = 0; i < WORKERS_MAX; i++)
        table_cleanup(&seen->modules[i]);
}

static bool see(struct table *modules, const struct module *module)
{
    return table_get(modules, module->id) || table_put_pointer(modules, module->id, module);
}

static struct error *visit(void *context, const struct hit *hit)
{
    struct table *modules = &((struct seen *)context)->modules[hit->worker];
    TRY_ALLOC(see(modules, hit->location->module));
    struct stack stack = {0};
    TRY(hit_stack(hit, UINT32_MAX, &stack));
    for (uint32_t i = 0; i < stack.count; i++)
        TRY_ALLOC(see(modules, stack.frames[i].location->module));
    return NULL;
}

static int compare_modules(const void *left, const void *right)
{
    const struct module *a = *(const struct module *const *)left;
    const struct module *b = *(const struct module *const *)right;
    int order = strcmp(a->path, b->path);
    return order ? order : memcmp(&a->build_id, &b->build_id, sizeof a->build_id);
}

struct error *session_hit_modules(struct session *session, module_vec *out)
{
    AUTO(seen) struct seen seen = {0};
    TRY(session_scan(session, visit, &seen));
    for (size_t i = 1; i < WORKERS_MAX; i++)
        TABLE_EACH (slot, &seen.modules[i])
            TRY_ALLOC(see(&seen.modules[0], table_slot_pointer(slot)));
    TABLE_EACH (slot, &seen.modules[0]) {
        const struct module *module = table_slot_pointer(slot);
        if (module->build_id.size || module->kind == MODULE_FILE)
            TRY_ALLOC(VEC_PUSH(out, module));
    }
    VEC_SORT(out, compare_modules);
    return NULL;
}
