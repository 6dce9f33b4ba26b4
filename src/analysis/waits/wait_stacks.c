#include "analysis/waits/wait_stacks.h"

#include "analysis/heap/allocation.h"
#include "analysis/profile/sample_key.h"
#include "analysis/waits/wait_records.h"
#include "machine/data/data_name.h"

/* A lock that is built on a poll, as PostgreSQL's are, shows within this many frames. */
enum { TELLING_FRAMES = 5, SITE_KEY_WORDS = 2 };

struct named_function {
    const char *name;
    struct clue clue;
};

/* Gives the id of the stack that `frames` holds. */
static struct error *intern_frames(struct wait_stacks *stacks, struct named_stack named,
                                   uint32_t *id)
{
    const string_vec *frames = &stacks->frames;
    size_t size = frames->count * sizeof *frames->items;
    const char *key = intern_text(&stacks->frame_lists, size ? (void *)frames->items : "", size);
    TRY_ALLOC(key);
    *id = interned_id(key);
    if (*id < stacks->named.count)
        return NULL;
    named.count = (uint32_t)frames->count;
    TRY_ALLOC(!size || (named.frames = arena_copy(&stacks->arena, frames->items, size)));
    TRY_ALLOC(VEC_PUSH(&stacks->named, named));
    return NULL;
}

static struct error *intern_site(struct wait_stacks *stacks, struct wait_site site, uint32_t *id)
{
    uint64_t key[SITE_KEY_WORDS] = {pack_pair(site.cause, site.stack), (uintptr_t)site.object};
    site.object = site.object ?: "";
    TRY_ALLOC(tuples_intern(&stacks->site_keys, key, id));
    TRY_ALLOC(*id < stacks->sites.count || VEC_PUSH(&stacks->sites, site));
    struct wait_site *known = &stacks->sites.items[*id];
    known->kernel_function = known->kernel_function ?: site.kernel_function;
    return NULL;
}

struct error *wait_stacks_init(struct wait_stacks *stacks)
{
    *stacks = (struct wait_stacks){.site_keys.width = SITE_KEY_WORDS};
    uint32_t id = 0;
    TRY(intern_frames(stacks, (struct named_stack){0}, &id));
    return intern_site(stacks, (struct wait_site){0}, &id);
}

void wait_stacks_cleanup(struct wait_stacks *stacks)
{
    vec_cleanup(&stacks->named);
    vec_cleanup(&stacks->sites);
    stack_table_cleanup(&stacks->table);
    vec_cleanup(&stacks->facts);
    vec_cleanup(&stacks->functions);
    interner_cleanup(&stacks->names);
    interner_cleanup(&stacks->frame_lists);
    tuples_cleanup(&stacks->site_keys);
    arena_cleanup(&stacks->arena);
    output_cleanup(&stacks->text);
    vec_cleanup(&stacks->frames);
}

static struct error *intern_written_text(struct wait_stacks *stacks, const char **out)
{
    const char *text = output_text(&stacks->text);
    TRY_ALLOC(text && (*out = intern(&stacks->names, text)));
    stacks->text.size = 0;
    return NULL;
}

static struct error *name_function(struct wait_stacks *stacks, const struct location *location,
                                   struct named_function *out)
{
    if (location->id >= stacks->functions.count)
        TRY_ALLOC(VEC_RESIZE(&stacks->functions, (size_t)location->id + 1));
    struct named_function *known = &stacks->functions.items[location->id];
    if (!known->name) {
        location_describe(location, &stacks->text);
        TRY(intern_written_text(stacks, &known->name));
        known->clue = location->in_kernel
                          ? clue_of_kernel_function(known->name)
                          : clue_of_user_function(known->name, location->module->name);
    }
    *out = *known;
    return NULL;
}

static struct error *study_stack(struct wait_stacks *stacks, const struct machine *machine,
                                 uint32_t id, struct stack_facts *facts)
{
    struct named_stack named = {0};
    uint32_t user_frames = 0, program_frames = 0;
    bool has_runtime_frame = false;
    stacks->frames.count = 0;
    for (; id != STACK_EMPTY; id = stack_table_caller(&stacks->table, id)) {
        const struct location *location = stack_table_frame(&stacks->table, machine, id).location;
        struct named_function function = {0};
        if (!location)
            continue;
        TRY(name_function(stacks, location, &function));
        if (location->in_kernel) {
            clue_add_caller(&facts->kernel, function.clue);
            if (user_frames || (function.clue.is_plumbing && !facts->kernel_function))
                continue;
            facts->kernel_function = facts->kernel_function ?: function.name;
        } else {
            if (!user_frames)
                stacks->frames.count = 0;
            if (!program_frames && function.clue.is_plumbing) {
                clue_add_caller(&facts->library, function.clue);
            } else if (program_frames++ < TELLING_FRAMES) {
                named.own = program_frames == 1 && !has_runtime_frame ? user_frames : named.own;
                clue_add_caller(&facts->program, function.clue);
            }
            /* The code that its user wrote is in the runtime's language, however far out. */
            if (!has_runtime_frame && location->module->kind == MODULE_RUNTIME &&
                !location->reason) {
                has_runtime_frame = true;
                named.own = user_frames;
            }
            named.startup = program_frames && function.clue.is_plumbing && user_frames > named.own
                                ? named.startup + 1
                                : 0;
            user_frames++;
        }
        TRY_ALLOC(VEC_PUSH(&stacks->frames, function.name));
    }
    return intern_frames(stacks, named, &facts->names);
}

struct error *wait_stacks_add(struct wait_stacks *stacks, const struct hit *hit,
                              struct stack_facts *out)
{
    uint32_t id = STACK_EMPTY;
    *out = (struct stack_facts){0};
    TRY(hit_intern_stack(hit, &stacks->table, &id));
    if (id == STACK_EMPTY)
        return NULL;
    uint32_t *known = &stacks->table.items[id].value;
    if (!*known) {
        TRY(study_stack(stacks, resolver_machine(hit->resolver), id, out));
        TRY_ALLOC(VEC_PUSH(&stacks->facts, *out));
        *known = (uint32_t)stacks->facts.count;
    }
    *out = stacks->facts.items[*known - 1];
    return NULL;
}

enum wait_cause stack_facts_cause(const struct stack_facts *facts)
{
    enum wait_cause cause = facts->kernel.cause ?: facts->library.cause;
    bool says_lock = facts->program.says_lock;
    if (cause == CAUSE_POLL && says_lock)
        return CAUSE_LOCK;
    /* Joins, and the sleeps of many runtimes, are built on futexes too. */
    if (facts->kernel.on_futex && facts->library.cause == CAUSE_CHILD)
        return CAUSE_CHILD;
    if (facts->kernel.on_futex && facts->program.says_sleep && !says_lock)
        return CAUSE_SLEEP;
    return cause;
}

/* Locks with no name of their own are told apart by their region alone. */
static struct error *name_lock(struct wait_stacks *stacks, const struct hit *hit, const char **out)
{
    struct allocation allocation;
    TRY(allocation_at(hit->resolver, &hit->task.moment, hit->sample.address, &allocation));
    if (allocation.block) {
        output_string(&stacks->text, "allocated by ");
        allocation_describe_site(&allocation, &stacks->text);
        return intern_written_text(stacks, out);
    }
    const struct location *location = NULL;
    TRY(hit_data_location(hit, hit->sample.address, &location));
    const struct data_name *data = NULL;
    TRY(location_data_name(location, &data));
    if (location->function) {
        /* The futex is a word inside the library's own structure. */
        const char *member = data && data->member ? data->member : "", *end = member;
        while (*end && strncmp(end, ".__", strlen(".__")) != 0 &&
               strncmp(end, "._M_", strlen("._M_")) != 0)
            end++;
        output_string(&stacks->text, function_name(location->function));
        output_bytes(&stacks->text, member, (size_t)(end - member));
    } else if (location->module->kind != MODULE_UNKNOWN) {
        output_string(&stacks->text, location->module->name);
    }
    return stacks->text.size ? intern_written_text(stacks, out) : NULL;
}

struct error *wait_stacks_add_site(struct wait_stacks *stacks, const struct hit *hit,
                                   uint64_t flags, uint32_t *site)
{
    struct stack_facts facts;
    TRY(wait_stacks_add(stacks, hit, &facts));
    uint8_t noted = flags & WAIT_CAUSE_MASK;
    if (noted && noted < CAUSE_COUNT)
        facts.kernel = (struct clue){.cause = noted, .on_futex = !!(flags & WAIT_ON_FUTEX)};
    if (facts.kernel.on_futex && flags & WAIT_IS_JOIN && facts.library.cause != CAUSE_LOCK)
        facts.library.cause = CAUSE_CHILD;
    struct wait_site found = {stack_facts_cause(&facts), NULL, facts.kernel_function, facts.names};
    found.has_holder = found.cause == CAUSE_LOCK && !facts.library.is_signalled;
    if (found.cause == CAUSE_LOCK && facts.kernel.on_futex && hit->sample.address)
        TRY(name_lock(stacks, hit, &found.object));
    return intern_site(stacks, found, site);
}

int named_stack_compare(const struct named_stack *a, const struct named_stack *b)
{
    for (uint32_t i = 0; i < a->count && i < b->count; i++)
        if (a->frames[i] != b->frames[i])
            return strcmp(a->frames[i], b->frames[i]);
    return COMPARE(a->count, b->count);
}
