/* Counts the samples that have no name, an unnamed caller or a cut stack, by object and reason. */
#include "analysis/explain/unnamed.h"

#include "analysis/profile/known_callers.h"
#include "base/table.h"
#include "base/workers.h"
#include "machine/aliases.h"
#include "machine/runtime_functions.h"

/* A tally's key is a module's id and one of these causes. */
enum {
    FIRST_CALLER = REASON_COUNT,
    FIRST_CUT = FIRST_CALLER + REASON_COUNT,
    CAUSE_COUNT = FIRST_CUT + STACK_END_COUNT
};

struct tally {
    uint64_t samples, with_unnamed_callers, with_inferred_frames;
    struct table by_cause, by_folded_function;
    struct table last_counted; /* It maps a caller's path and reason to that sample's number. */
    struct stack_table causes; /* Each stack's keys are interned as a chain of their own. */
    u64_vec samples_by_causes;
    struct known_callers known; /* It gives ids in `causes`. */
    char apart[64];             /* This keeps off the next worker's cache line. */
};

struct tallies {
    struct tally of_worker[WORKERS_MAX];
    bool caches_callers;
};

static void tallies_cleanup(struct tallies *tallies)
{
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        table_cleanup(&tallies->of_worker[i].by_cause);
        table_cleanup(&tallies->of_worker[i].by_folded_function);
        table_cleanup(&tallies->of_worker[i].last_counted);
        stack_table_cleanup(&tallies->of_worker[i].causes);
        vec_cleanup(&tallies->of_worker[i].samples_by_causes);
        known_callers_cleanup(&tallies->of_worker[i].known);
    }
}

static bool add(struct table *table, uint64_t key, uint64_t samples)
{
    return table_put(table, key, table_get(table, key) + samples);
}

static uint64_t key_of(const struct module *module, unsigned cause)
{
    return (uint64_t)module->id * CAUSE_COUNT + cause;
}

static bool append_cause(struct tally *tally, const struct module *module, unsigned cause,
                         uint32_t *causes)
{
    return stack_table_enter(&tally->causes, (uint32_t)key_of(module, cause), causes);
}

/* A sample counts once for each object and reason, however many of its frames have them. */
static struct error *find_causes(struct tally *tally, const struct hit *hit,
                                 const struct stack *stack, uint32_t *causes)
{
    TRY_ALLOC(stack_table_reserve(&tally->causes, 1, 0));
    /* The first frame is the sampled one, unless the chain leaves out the kernel's part. */
    bool starts_at_sample =
        stack->count && stack->frames[0].location->in_kernel == hit->location->in_kernel;
    for (uint32_t i = starts_at_sample; i < stack->count; i++) {
        const struct location *caller = stack->frames[i].location;
        if (!caller->reason)
            continue;
        uint64_t key = (uintptr_t)caller->module->path * (uint64_t)REASON_COUNT + caller->reason;
        if (table_get(&tally->last_counted, key) == tally->samples)
            continue;
        TRY_ALLOC(table_put(&tally->last_counted, key, tally->samples) &&
                  append_cause(tally, caller->module, FIRST_CALLER + caller->reason, causes));
    }
    if (stack_is_cut(stack->end)) {
        const struct location *last =
            stack->count ? stack->frames[stack->count - 1].location : hit->location;
        TRY_ALLOC(append_cause(tally, last->module, FIRST_CUT + stack->end, causes));
    }
    return NULL;
}

/* Adds the samples of each chain of causes to every cause in it. */
static struct error *spread_causes(struct tally *tally)
{
    for (uint32_t id = 1; id < tally->samples_by_causes.count; id++) {
        uint64_t samples = tally->samples_by_causes.items[id];
        bool has_caller = false;
        for (uint32_t at = id; at && samples; at = stack_table_caller(&tally->causes, at)) {
            uint32_t key = tally->causes.items[at].site;
            has_caller |= key % CAUSE_COUNT < FIRST_CUT;
            TRY_ALLOC(add(&tally->by_cause, key, samples));
        }
        tally->with_unnamed_callers += has_caller ? samples : 0;
    }
    return NULL;
}

static bool has_inferred_frame(const struct sample *sample)
{
    for (uint32_t i = 0; i < sample->callchain_size; i++)
        if (runtime_address_is_inferred(sample->callchain[i]))
            return true;
    return runtime_address_is_inferred(sample->ip);
}

static struct error *count_stack(struct tally *tally, const struct hit *hit, bool caches_callers)
{
    const struct sample *sample = &hit->sample;
    struct wide_hash key;
    uint32_t causes = STACK_EMPTY;
    bool has_key = caches_callers &&
                   stack_callers_key(hit->walker, sample, &hit->task.moment, &key) &&
                   stack_starts_at_ip(sample) && known_callers_pay_off(&tally->known, key);
    if (!has_key || !known_callers_find(&tally->known, key, sample->callchain_size,
                                        hit->task.moment.time, &causes)) {
        struct stack stack;
        TRY(hit_stack(hit, UINT32_MAX, &stack));
        TRY(find_causes(tally, hit, &stack, &causes));
        /* A stack of one frame is cut in that frame's module, which the key leaves out. */
        if (has_key && stack.count > 1)
            TRY_ALLOC(known_callers_add(&tally->known, key, causes, stack.valid));
    }
    uint64_t *samples = VEC_SLOT(&tally->samples_by_causes, causes);
    TRY_ALLOC(samples);
    ++*samples;
    return NULL;
}

static struct error *count_hit(void *context, const struct hit *hit)
{
    struct tallies *tallies = context;
    struct tally *tally = &tallies->of_worker[hit->worker];
    tally->samples++;
    tally->with_inferred_frames += has_inferred_frame(&hit->sample);
    if (hit->location->reason)
        TRY_ALLOC(add(&tally->by_cause, key_of(hit->location->module, hit->location->reason), 1));
    if (hit->location->reason == REASON_FOLDED)
        TRY_ALLOC(add(&tally->by_folded_function, (uintptr_t)hit->location->function, 1));
    return count_stack(tally, hit, tallies->caches_callers);
}

static int compare_rows(const void *left, const void *right)
{
    const struct unnamed_row *a = left;
    const struct unnamed_row *b = right;
    int by_path = strcmp(a->module->path, b->module->path);
    if (a->samples != b->samples)
        return COMPARE(b->samples, a->samples);
    return by_path ? by_path : COMPARE(a->reason, b->reason);
}

static int compare_cuts(const void *left, const void *right)
{
    const struct cut_row *a = left;
    const struct cut_row *b = right;
    int by_path = strcmp(a->module->path, b->module->path);
    if (a->samples != b->samples)
        return COMPARE(b->samples, a->samples);
    return by_path ? by_path : COMPARE(a->end, b->end);
}

/* Joins the workers' tallies, and the modules that have one path. Paths are interned. */
static struct error *join(const struct machine *machine, const struct tallies *tallies,
                          struct table *joined)
{
    AUTO(table) struct table first_with_path = {0};
    for (size_t id = machine_module_count(machine); id-- > 0;) {
        const struct module *module = machine_module(machine, (uint32_t)id);
        TRY_ALLOC(table_put_pointer(&first_with_path, (uintptr_t)module->path, module));
    }
    for (size_t i = 0; i < WORKERS_MAX; i++)
        TABLE_EACH (slot, &tallies->of_worker[i].by_cause) {
            const char *path = machine_module(machine, (uint32_t)(slot->key / CAUSE_COUNT))->path;
            const struct module *first = table_get_pointer(&first_with_path, (uintptr_t)path);
            TRY_ALLOC(first && add(joined, key_of(first, slot->key % CAUSE_COUNT), slot->value));
        }
    return NULL;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static int compare_folded(const void *left, const void *right)
{
    const struct folded_row *a = left;
    const struct folded_row *b = right;
    return COMPARE(b->samples, a->samples)
               ?: strcmp(a->function->raw_name, b->function->raw_name)
               ?: strcmp(a->function->module->path, b->function->module->path);
}

static struct error *list_other_names(struct folded_row *row, struct interner *names)
{
    AUTO(vec) string_vec aliases = {0};
    AUTO(table) struct table listed = {0};
    TRY(function_aliases(row->function, &aliases));
    VEC_EACH (alias, &aliases) {
        AUTO(heap) char *plain = demangle(*alias, false);
        const char *name = intern(names, plain ?: *alias);
        TRY_ALLOC(name);
        if (!table_get(&listed, (uintptr_t)name) && strcmp(name, function_name(row->function)) != 0)
            TRY_ALLOC(add(&listed, (uintptr_t)name, 1) && VEC_PUSH(&row->other_names, name));
    }
    VEC_SORT(&row->other_names, compare_names);
    return NULL;
}

static struct error *list_folded(const struct tallies *tallies, struct unnamed *out)
{
    AUTO(table) struct table joined = {0};
    for (size_t i = 0; i < WORKERS_MAX; i++)
        TABLE_EACH (slot, &tallies->of_worker[i].by_folded_function)
            TRY_ALLOC(add(&joined, slot->key, slot->value));
    TABLE_EACH (slot, &joined) {
        struct folded_row row = {(const void *)(uintptr_t)slot->key, slot->value};
        TRY_ALLOC(VEC_PUSH(&out->folded, row));
        TRY(list_other_names(&VEC_LAST(&out->folded), &out->names));
    }
    VEC_SORT(&out->folded, compare_folded);
    return NULL;
}

struct error *unnamed_count(struct session *session, struct unnamed *out)
{
    const struct machine *machine = session_machine(session);
    AUTO(tallies) struct tallies tallies = {.caches_callers = session_has_fast_paths(session)};
    AUTO(table) struct table joined = {0};
    TRY(session_scan(session, HIT_FUNCTION_STACK, count_hit, &tallies));
    for (size_t i = 0; i < WORKERS_MAX; i++)
        TRY(spread_causes(&tallies.of_worker[i]));
    TRY(join(machine, &tallies, &joined));
    TRY(notice_rows(machine, &out->notices));
    for (size_t i = 0; i < WORKERS_MAX; i++) {
        out->samples += tallies.of_worker[i].samples;
        out->with_unnamed_callers += tallies.of_worker[i].with_unnamed_callers;
        out->with_inferred_frames += tallies.of_worker[i].with_inferred_frames;
    }
    TABLE_EACH (slot, &joined) {
        const struct module *module = machine_module(machine, (uint32_t)(slot->key / CAUSE_COUNT));
        unsigned cause = slot->key % CAUSE_COUNT;
        if (cause < FIRST_CALLER)
            TRY_ALLOC(VEC_PUSH(&out->rows, (struct unnamed_row){module, cause, slot->value}));
        else if (cause < FIRST_CUT)
            TRY_ALLOC(VEC_PUSH(&out->callers,
                               (struct unnamed_row){module, cause - FIRST_CALLER, slot->value}));
        else
            TRY_ALLOC(
                VEC_PUSH(&out->cuts, (struct cut_row){module, cause - FIRST_CUT, slot->value}));
    }
    VEC_SORT(&out->rows, compare_rows);
    VEC_SORT(&out->callers, compare_rows);
    VEC_SORT(&out->cuts, compare_cuts);
    return list_folded(&tallies, out);
}

void unnamed_cleanup(struct unnamed *unnamed)
{
    vec_cleanup(&unnamed->rows);
    vec_cleanup(&unnamed->callers);
    vec_cleanup(&unnamed->cuts);
    vec_cleanup(&unnamed->notices);
    VEC_EACH (row, &unnamed->folded)
        vec_cleanup(&row->other_names);
    vec_cleanup(&unnamed->folded);
    interner_cleanup(&unnamed->names);
}
