#include "analysis/profile/paths.h"

#include "analysis/waits/wait_records.h"
#include "base/clock.h"

/* How far the pruned tree stays below the limit, to leave room for the frames that it gains. */
enum { PRUNED_FRACTION = 4 };

/* The node that one of the profile's stacks has below a root. */
struct known_stack {
    uint32_t root, node;
};

struct builder {
    struct paths *paths;
    enum path_roots roots;
    VEC(struct known_stack) known;
    u32_vec root_of_thread, unknown;
    struct output text;
};

static void builder_cleanup(struct builder *builder)
{
    vec_cleanup(&builder->known);
    vec_cleanup(&builder->root_of_thread);
    vec_cleanup(&builder->unknown);
    output_cleanup(&builder->text);
}

static struct error *find_root(struct builder *builder, uint32_t id, uint32_t *root)
{
    struct paths *paths = builder->paths;
    const struct profile_thread *thread = &paths->profile->threads.items[id];
    *root = builder->root_of_thread.items[id];
    if (*root || builder->roots == ROOTS_NONE)
        return NULL;
    builder->text.size = 0;
    output_string(&builder->text, thread->comm);
    if (builder->roots != ROOTS_BY_COMM)
        output_printf(&builder->text, "-%d/%d", thread->pid, thread->tid);
    uint32_t frame = 0;
    TRY_ALLOC(output_text(&builder->text));
    TRY(frame_set_label(&paths->frames, builder->text.data, &frame));
    if (builder->roots == ROOTS_APART) {
        *root = (uint32_t)paths->nodes.count;
        TRY_ALLOC(VEC_PUSH(&paths->nodes, (struct stack_node){.site = frame}));
    } else {
        TRY_ALLOC(stack_table_enter(&paths->nodes, frame, root));
    }
    builder->root_of_thread.items[id] = *root;
    return NULL;
}

static inline bool enter_site(struct builder *builder, uint32_t id, uint32_t *node)
{
    struct paths *paths = builder->paths;
    const struct profile_site *site = &paths->profile->sites.items[id];
    for (uint32_t i = site->inlined_count + 1; i--;) {
        uint32_t frame = paths->frames.of_function.items[site_frame(site, i)->function->id];
        if (!stack_table_enter(&paths->nodes, frame, node))
            return false;
    }
    return true;
}

static struct error *enter_entry(struct builder *builder, const struct profile_entry *entry,
                                 uint32_t root, uint32_t *node)
{
    const struct stack_node *stacks = builder->paths->profile->stacks.items;
    struct known_stack *known = builder->known.items;
    uint32_t stack = entry->stack;
    for (; stack && (!known[stack].node || known[stack].root != root); stack = stacks[stack].caller)
        TRY_ALLOC(VEC_PUSH(&builder->unknown, stack));
    *node = stack ? known[stack].node : root;
    while (builder->unknown.count) {
        stack = builder->unknown.items[--builder->unknown.count];
        TRY_ALLOC(enter_site(builder, stacks[stack].site, node));
        known[stack] = (struct known_stack){root, *node};
    }
    TRY_ALLOC(entry->stack || enter_site(builder, entry->site, node));
    return NULL;
}

struct error *paths_build(struct paths *paths, const struct profile *profile,
                          const struct paths_options *options)
{
    AUTO(builder) struct builder builder = {.paths = paths, .roots = options->roots};
    paths->profile = profile;
    TRY(frame_set_fill(&paths->frames, profile, options->matching));
    TRY_ALLOC(
        stack_table_reserve(&paths->nodes, profile->stacks.count + profile->threads.count, 0) &&
        VEC_RESIZE(&paths->of_entry, profile->entries.count) &&
        VEC_RESIZE(&builder.known, profile->stacks.count) &&
        VEC_RESIZE(&builder.root_of_thread, profile->threads.count));
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        const struct profile_context *context = &profile->contexts.items[entry->context];
        if (options->event != ALL_EVENTS && context->event != options->event)
            continue;
        uint32_t root = 0;
        TRY(find_root(&builder, context->thread, &root));
        TRY(enter_entry(&builder, entry, root, &paths->of_entry.items[i]));
    }
    return NULL;
}

void paths_cleanup(struct paths *paths)
{
    frame_set_cleanup(&paths->frames);
    stack_table_cleanup(&paths->nodes);
    vec_cleanup(&paths->of_entry);
}

struct error *paths_sum(const struct paths *paths, uint32_t event, uint32_t recording,
                        tally_vec *sums)
{
    const struct profile *profile = paths->profile;
    sums->count = 0;
    TRY_ALLOC(VEC_RESIZE(sums, paths->nodes.count));
    for (size_t i = 0; i < profile->entries.count; i++) {
        const struct profile_entry *entry = &profile->entries.items[i];
        const struct profile_context *context = &profile->contexts.items[entry->context];
        uint32_t node = paths->of_entry.items[i];
        if (node && (event == ALL_EVENTS || context->event == event) &&
            (recording == ALL_RECORDINGS ||
             profile->threads.items[context->thread].recording == recording))
            tally_add(&sums->items[node], entry->tally);
    }
    return NULL;
}

void paths_add_callees(const struct paths *paths, tally_vec *sums)
{
    for (size_t i = paths->nodes.count; --i;)
        tally_add(&sums->items[paths->nodes.items[i].caller], sums->items[i]);
}

/* The least power of two of samples that at most `limit` nodes reach. */
static uint64_t least_samples_to_keep(const tally_vec *totals, size_t limit)
{
    for (uint64_t least = 2;; least *= 2) {
        size_t kept = 0;
        VEC_EACH (total, totals)
            kept += total->samples >= least;
        if (kept <= limit)
            return least;
    }
}

struct error *paths_prune(struct paths *paths, size_t limit)
{
    if (paths->nodes.count <= limit)
        return NULL;
    AUTO(vec) tally_vec totals = {0};
    TRY(paths_sum(paths, ALL_EVENTS, ALL_RECORDINGS, &totals));
    /* A long wait is one sample, and must not be lost among many short ones. */
    for (uint32_t event = 0; event < paths->profile->events.count; event++) {
        AUTO(vec) tally_vec waits = {0};
        if (event_measures_waits(paths->profile->events.items[event].event))
            TRY(paths_sum(paths, event, ALL_RECORDINGS, &waits));
        for (size_t i = 0; i < waits.count; i++)
            totals.items[i].samples += waits.items[i].period / NS_PER_MS - waits.items[i].samples;
    }
    paths_add_callees(paths, &totals);
    uint64_t least = least_samples_to_keep(&totals, limit / PRUNED_FRACTION);
    uint32_t other = 0;
    TRY(frame_set_label(&paths->frames, "[other]", &other));
    paths->other = other + 1;

    AUTO(stack_table) struct stack_table old = paths->nodes;
    AUTO(vec) u32_vec nearest = {0}; /* the new id of each old node, or of its last kept caller */
    paths->nodes = (struct stack_table){0};
    TRY_ALLOC(stack_table_reserve(&paths->nodes, 0, 0) && VEC_RESIZE(&nearest, old.count));
    for (size_t i = 1; i < old.count; i++) {
        nearest.items[i] = nearest.items[old.items[i].caller];
        if (totals.items[i].samples >= least)
            TRY_ALLOC(stack_table_enter(&paths->nodes, old.items[i].site, &nearest.items[i]));
    }
    VEC_EACH (node, &paths->of_entry) {
        struct stack_node sampled = old.items[*node];
        bool is_kept = !*node || totals.items[*node].samples >= least;
        *node = nearest.items[*node];
        if (!is_kept && sampled.caller && totals.items[sampled.caller].samples < least)
            TRY_ALLOC(stack_table_enter(&paths->nodes, other, node));
        TRY_ALLOC(is_kept || stack_table_enter(&paths->nodes, sampled.site, node));
    }
    return NULL;
}

bool paths_frames(const struct paths *paths, uint32_t node, u32_vec *frames)
{
    frames->count = 0;
    for (; node; node = paths->nodes.items[node].caller)
        if (!VEC_PUSH(frames, paths->nodes.items[node].site))
            return false;
    for (size_t low = 0, high = frames->count; low + 1 < high; low++, high--) {
        uint32_t frame = frames->items[low];
        frames->items[low] = frames->items[high - 1];
        frames->items[high - 1] = frame;
    }
    return true;
}
