/* Giving a profile's parts the same ids, whichever worker met them first. */
#include "analysis/profile/index.h"
#include "base/pages.h"
#include "base/sort.h"

typedef int index_comparison(const struct profile *profile, uint32_t a, uint32_t b);

struct sorting {
    const struct profile *profile;
    index_comparison *compare;
};

static int compare_indices(const void *a, const void *b, void *context)
{
    const struct sorting *sorting = context;
    return sorting->compare(sorting->profile, *(const uint32_t *)a, *(const uint32_t *)b);
}

static uint32_t rank_of(const u32_vec *ranks, uint32_t index)
{
    return index < ranks->count ? ranks->items[index] : 0;
}

/* Moves each of `ranks->count` items to its rank. */
static struct error *permute(void *items, size_t item_size, const u32_vec *ranks)
{
    if (!ranks->count || !item_size)
        return NULL;
    AUTO(heap) uint8_t *old = calloc(ranks->count, item_size);
    TRY_ALLOC(old);
    memcpy(old, items, ranks->count * item_size);
    for (size_t i = 0; i < ranks->count; i++)
        memcpy((uint8_t *)items + ranks->items[i] * item_size, old + i * item_size, item_size);
    return NULL;
}

/* Sorts a list of the profile, and gives the new index of each item. */
static struct error *reorder(struct sorting sorting, void *items, size_t count, size_t item_size,
                             u32_vec *ranks)
{
    AUTO(vec) u32_vec order = {0};
    TRY_ALLOC(VEC_RESIZE(&order, count) && VEC_RESIZE(ranks, count));
    for (uint32_t i = 0; i < count; i++)
        order.items[i] = i;
    if (count)
        qsort_r(order.items, count, sizeof *order.items, compare_indices, &sorting);
    for (uint32_t i = 0; i < count; i++)
        ranks->items[order.items[i]] = i;
    return permute(items, item_size, ranks);
}

#define REORDER(profile, list, compare, ranks)                                                     \
    reorder((struct sorting){profile, compare}, (void *)(profile)->list.items,                     \
            (profile)->list.count, VEC_ITEM_SIZE(&(profile)->list), ranks)

static int compare_modules(const struct profile *profile, uint32_t a, uint32_t b)
{
    return profile_module_compare(profile->modules.items[a], profile->modules.items[b]);
}

static int compare_functions(const struct profile *profile, uint32_t a, uint32_t b)
{
    return profile_function_compare(profile->functions.items[a], profile->functions.items[b]);
}

static int compare_sites(const struct profile *profile, uint32_t first, uint32_t second)
{
    const struct profile_site *a = &profile->sites.items[first];
    const struct profile_site *b = &profile->sites.items[second];
    int order = COMPARE(a->frame.function->id, b->frame.function->id);
    if (order || !a->location || !b->location)
        return order;
    order =
        COMPARE(location_offset_in_function(a->location), location_offset_in_function(b->location));
    order = order ? order : COMPARE(a->location->kind, b->location->kind);
    return order ? order : COMPARE(a->location->reason, b->location->reason);
}

static int compare_threads(const struct profile *profile, uint32_t first, uint32_t second)
{
    const struct profile_thread *a = &profile->threads.items[first];
    const struct profile_thread *b = &profile->threads.items[second];
    int order = COMPARE(a->recording, b->recording);
    order = order ? order : COMPARE(a->pid, b->pid);
    order = order ? order : COMPARE(a->tid, b->tid);
    return order ? order : strcmp(a->comm, b->comm);
}

static int compare_contexts(const struct profile *profile, uint32_t first, uint32_t second)
{
    const struct profile_context *a = &profile->contexts.items[first];
    const struct profile_context *b = &profile->contexts.items[second];
    int order = COMPARE(a->event, b->event);
    order = order ? order : COMPARE(a->thread, b->thread);
    order = order ? order : COMPARE(a->time, b->time);
    order = order ? order : COMPARE(a->cpu, b->cpu);
    for (unsigned i = 0; !order && i < profile->options.key_count; i++)
        order = strcmp(profile_labels(profile, first)[i], profile_labels(profile, second)[i]);
    return order;
}

static struct error *order_sites(struct profile *profile)
{
    AUTO(vec) u32_vec ranks = {0};
    TRY(REORDER(profile, modules, compare_modules, &ranks));
    for (uint32_t i = 0; i < profile->modules.count; i++)
        profile->modules.items[i]->id = i;
    TRY(REORDER(profile, functions, compare_functions, &ranks));
    for (uint32_t i = 0; i < profile->functions.count; i++)
        profile->functions.items[i]->id = i;
    TRY(REORDER(profile, sites, compare_sites, &ranks));
    for (size_t i = 1; i < profile->stacks.count; i++)
        profile->stacks.items[i].site = rank_of(&ranks, profile->stacks.items[i].site);
    VEC_EACH (entry, &profile->entries)
        entry->site = rank_of(&ranks, entry->site);
    return NULL;
}

static struct error *order_contexts(struct profile *profile)
{
    AUTO(vec) u32_vec ranks = {0};
    TRY(REORDER(profile, threads, compare_threads, &ranks));
    VEC_EACH (context, &profile->contexts)
        context->thread = rank_of(&ranks, context->thread);
    TRY(REORDER(profile, contexts, compare_contexts, &ranks));
    TRY(permute((void *)profile->labels.items, profile->options.key_count * sizeof(char *),
                &ranks));
    VEC_EACH (entry, &profile->entries)
        entry->context = rank_of(&ranks, entry->context);
    return NULL;
}

/* Depth first, with the callees of each stack in order of site. */
static struct error *rank_stacks(const struct stack_table *stacks, u32_vec *ranks)
{
    AUTO(vec) VEC(struct keyed) by_site = {0};
    AUTO(vec) u32_vec sizes = {0};
    TRY_ALLOC(VEC_RESIZE(&by_site, stacks->count - 1) && VEC_RESIZE(&sizes, stacks->count) &&
              VEC_RESIZE(ranks, stacks->count));
    for (size_t i = stacks->count; --i;) {
        sizes.items[stacks->items[i].caller] += ++sizes.items[i];
        by_site.items[i - 1] = (struct keyed){stacks->items[i].site, i};
    }
    TRY_ALLOC(sort_keyed(by_site.items, by_site.count));
    /* First each stack's distance from its caller; `used` counts what its elder siblings take. */
    AUTO(vec) u32_vec used = {0};
    TRY_ALLOC(VEC_RESIZE(&used, stacks->count));
    VEC_EACH (stack, &by_site) {
        uint32_t *taken = &used.items[stacks->items[stack->value].caller];
        ranks->items[stack->value] = 1 + *taken;
        *taken += sizes.items[stack->value];
    }
    for (size_t i = 1; i < stacks->count; i++)
        ranks->items[i] += ranks->items[stacks->items[i].caller];
    return NULL;
}

static struct error *order_stacks(struct profile *profile)
{
    AUTO(vec) u32_vec ranks = {0};
    TRY(rank_stacks(&profile->stacks, &ranks));
    VEC_EACH (stack, &profile->stacks)
        *stack = (struct stack_node){.caller = rank_of(&ranks, stack->caller), .site = stack->site};
    VEC_EACH (entry, &profile->entries)
        entry->stack = rank_of(&ranks, entry->stack);
    return permute(profile->stacks.items, sizeof *profile->stacks.items, &ranks);
}

/* Leaves in `ends` where each context's entries end. */
static bool group_by_context(const struct profile *profile, entry_vec *out, u32_vec *ends)
{
    if (!VEC_RESIZE(ends, profile->contexts.count + 1) || !VEC_RESERVE(out, profile->entries.count))
        return false;
    pages_populate(out->items, profile->entries.count * sizeof *out->items);
    VEC_EACH (entry, &profile->entries)
        ends->items[entry->context + 1]++;
    for (size_t i = 1; i < ends->count; i++)
        ends->items[i] += ends->items[i - 1];
    VEC_EACH (entry, &profile->entries)
        out->items[ends->items[entry->context]++] = *entry;
    return true;
}

/* Within a context they go by stack and site, and those that repeat are joined. */
static struct error *order_entries(struct profile *profile)
{
    AUTO(vec) entry_vec grouped = {0};
    AUTO(vec) u32_vec ends = {0};
    AUTO(vec) VEC(struct keyed) order = {0};
    TRY_ALLOC(group_by_context(profile, &grouped, &ends));
    entry_vec *entries = &profile->entries;
    entries->count = 0;
    for (size_t context = 0, at = 0; context < profile->contexts.count; context++) {
        TRY_ALLOC(VEC_RESERVE(&order, ends.items[context] - at));
        for (order.count = 0; at < ends.items[context]; at++)
            order.items[order.count++] =
                (struct keyed){pack_pair(grouped.items[at].stack, grouped.items[at].site), at};
        TRY_ALLOC(sort_keyed(order.items, order.count));
        VEC_EACH (item, &order) {
            if (item > order.items && item->key == item[-1].key &&
                grouped.items[item->value].numbers == VEC_LAST(entries).numbers)
                tally_add(&VEC_LAST(entries).tally, grouped.items[item->value].tally);
            else
                entries->items[entries->count++] = grouped.items[item->value];
        }
    }
    return NULL;
}

struct error *profile_order(struct profile *profile)
{
    table_cleanup(&profile->stacks.later_callees);
    TRY(order_sites(profile));
    TRY(order_contexts(profile));
    TRY(order_stacks(profile));
    return order_entries(profile);
}
