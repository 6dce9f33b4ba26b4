#include "analysis/annotate/type_heat.h"

#include "analysis/heap/heap_events.h"
#include "analysis/memory/access.h"
#include "base/workers.h"
#include "machine/source.h"

struct named_use {
    const struct data_name *name;
    const struct module *module;
    struct field_heat heat;
};

typedef VEC(struct named_use) use_vec;

struct counting {
    struct filter *filter;
    struct {
        use_vec uses;
        struct table numbers; /* It leads from a name to an index plus 1. */
        uint64_t samples;
        char apart[CACHE_LINE];
    } workers[WORKERS_MAX];
};

static void counting_cleanup(struct counting *counting)
{
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        vec_cleanup(&counting->workers[i].uses);
        table_cleanup(&counting->workers[i].numbers);
    }
}

/* Without registers, the code alone tells the field if only one instruction can have been last. */
static struct error *access_from_code(const struct hit *hit, struct access *access)
{
    bool is_exact = hit->sample.record->misc & PERF_RECORD_MISC_EXACT_IP;
    const struct code_access *code = NULL;
    TRY(location_access(hit->location, is_exact ? ACCESS_AT : ACCESS_BEFORE, &code));
    const struct access_plan *plan = &code->plan;
    if (plan->arrival_count == 1 && !plan->idle_conditions && !plan->other_conditions &&
        !plan->idle_way_count && !plan->jump_registers) {
        access->operand = code->names[0];
        access->writes = plan->arrivals[0].memory.writes || plan->arrivals[0].is_updating;
    }
    return NULL;
}

static struct error *find_use(const struct hit *hit, struct named_use *use)
{
    struct access access = {0};
    const struct location *data = NULL;
    uint64_t distance = 0;
    bool is_inferred = false;
    if (event_infers_addresses(hit->sample.event) || event_measures_addresses(hit->sample.event))
        TRY(hit_access(hit, &access));
    else
        TRY(access_from_code(hit, &access));
    if (access.inference == INFERENCE_FOUND && access.address)
        TRY(hit_data_anchor(hit, access.address, &data, &distance));
    TRY(access_name(data, access.operand, &use->name, &is_inferred));
    use->module = is_inferred || !data ? hit->location->module : data->module;
    use->heat = (struct field_heat){1, access.writes};
    return NULL;
}

static void heat_add(struct field_heat *sum, struct field_heat more)
{
    sum->samples += more.samples;
    sum->writes += more.writes;
}

static struct error *count_hit(void *context, const struct hit *hit)
{
    struct counting *counting = context;
    if (!filter_takes(counting->filter, hit) || event_counts_bytes(hit->sample.event))
        return NULL;
    use_vec *uses = &counting->workers[hit->worker].uses;
    struct table *numbers = &counting->workers[hit->worker].numbers;
    struct named_use use = {0};
    counting->workers[hit->worker].samples++;
    TRY(find_use(hit, &use));
    if (!use.name || !use.name->type || !use.name->member)
        return NULL;
    uint64_t number = table_get(numbers, (uintptr_t)use.name);
    if (number)
        heat_add(&uses->items[number - 1].heat, use.heat);
    else
        TRY_ALLOC(VEC_PUSH(uses, use) && table_put(numbers, (uintptr_t)use.name, uses->count));
    return NULL;
}

static int compare_types_of(const struct named_use *a, const struct named_use *b)
{
    return strcmp(a->name->type, b->name->type) ?: strcmp(a->module->path, b->module->path);
}

static int compare_uses(const void *first, const void *second)
{
    const struct named_use *a = first, *b = second;
    return compare_types_of(a, b)
               ?: COMPARE(a->name->offset, b->name->offset)
                      ?: strcmp(a->name->member, b->name->member);
}

static struct error *lay_out(struct type_heat *heat, struct hot_type *type, uint64_t least_size)
{
    struct debuginfo *info = NULL;
    AUTO(vec) layout_member_vec members = {0};
    TRY(module_debuginfo(type->module, &info));
    if (!info)
        return NULL;
    HOLD(debuginfo_mutex(info));
    TRY(type_layout_find(info, type->name, least_size, &heat->arena, &members));
    VEC_EACH (member, &members)
        TRY_ALLOC(VEC_PUSH(&type->members, (struct hot_member){*member}));
    type->has_layout = members.count;
    return NULL;
}

static struct error *add_sampled_member(struct hot_type *type, const struct named_use *use)
{
    const struct data_name *name = use->name;
    const char *member = name->member + (*name->member == '.');
    struct hot_member *last = &VEC_LAST(&type->members);
    heat_add(&type->members.items[0].heat, use->heat);
    if (last->member.depth && !strcmp(last->member.name, member))
        heat_add(&last->heat, use->heat);
    else if (*member)
        TRY_ALLOC(VEC_PUSH(&type->members, (struct hot_member){{name->offset - name->field_offset,
                                                                0, member, name->field_type, 1},
                                                               use->heat}));
    return NULL;
}

/* A member with no size is an open array, which holds all that follows. */
static void add_to_layout(struct hot_type *type, const struct named_use *use)
{
    VEC_EACH (each, &type->members)
        if (use->name->offset >= each->member.offset &&
            (use->name->offset - each->member.offset < each->member.size || !each->member.depth ||
             (!each->member.size && strchr(each->member.type, '['))))
            heat_add(&each->heat, use->heat);
}

static struct error *add_type(struct type_heat *heat, const struct named_use *uses, size_t count)
{
    TRY_ALLOC(VEC_PUSH(&heat->types, (struct hot_type){uses->name->type, uses->module}));
    struct hot_type *type = &VEC_LAST(&heat->types);
    if (*uses->name->member == '.')
        TRY(lay_out(heat, type, uses[count - 1].name->offset + 1));
    if (!type->has_layout)
        TRY_ALLOC(VEC_PUSH(&type->members, (struct hot_member){{.type = type->name}}));
    for (size_t i = 0; i < count; i++) {
        if (type->has_layout)
            add_to_layout(type, &uses[i]);
        else
            TRY(add_sampled_member(type, &uses[i]));
    }
    return NULL;
}

static bool is_named(const char *type, const char *wanted)
{
    const char *space = strchr(type, ' ');
    return !wanted || !strcmp(type, wanted) || (space && !strcmp(space + 1, wanted));
}

static int compare_hot_types(const void *first, const void *second)
{
    const struct hot_type *a = first, *b = second;
    return COMPARE(b->members.items[0].heat.samples, a->members.items[0].heat.samples)
               ?: strcmp(a->name, b->name) ?: strcmp(a->module->path, b->module->path);
}

struct error *type_heat_find(struct session *session, struct filter *filter, const char *wanted,
                             struct type_heat *out)
{
    AUTO(counting) struct counting counting = {filter};
    AUTO(vec) use_vec uses = {0};
    TRY(session_scan(session, HIT_EVERYTHING, count_hit, &counting));
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        out->samples += counting.workers[i].samples;
        TRY_ALLOC(
            VEC_APPEND(&uses, counting.workers[i].uses.items, counting.workers[i].uses.count));
    }
    VEC_SORT(&uses, compare_uses);
    for (size_t start = 0, end = 0; start < uses.count; start = end) {
        for (; end < uses.count && !compare_types_of(&uses.items[start], &uses.items[end]); end++)
            out->typed_samples += uses.items[end].heat.samples;
        if (is_named(uses.items[start].name->type, wanted))
            TRY(add_type(out, uses.items + start, end - start));
    }
    VEC_SORT(&out->types, compare_hot_types);
    if (out->types.count)
        return NULL;
    return uses.count ? error_new(ERROR_NOT_FOUND,
                                  "no sample used the type '%s'; `locus annotate --data-type` "
                                  "lists those that have some",
                                  wanted)
                      : error_new(ERROR_NOT_FOUND, "no sample used data of a known type.\nBuild "
                                                   "with -g, and record with `locus mem record`");
}

void type_heat_cleanup(struct type_heat *heat)
{
    VEC_EACH (type, &heat->types)
        vec_cleanup(&type->members);
    vec_cleanup(&heat->types);
    arena_cleanup(&heat->arena);
}
