#include "analysis/report/call_shape.h"

#include "analysis/report/row_builder.h"
#include "base/sort.h"

enum { LOOKAHEAD = 8 };

struct shaper {
    const struct profile *profile;
    struct call_tree *tree;
    bool expands;
    u32_vec call_of_stack; /* stale if below the part's first call */
    u32_vec path;
    struct tree_part part;
};

static void shaper_cleanup(struct shaper *shaper)
{
    vec_cleanup(&shaper->call_of_stack);
    vec_cleanup(&shaper->path);
}

/* Adds the frames of a site below `*call`, and moves it to the last. */
static bool add_calls(struct shaper *shaper, uint32_t site, uint32_t *call)
{
    struct call_tree *tree = shaper->tree;
    uint32_t count = shaper->expands ? shaper->profile->sites.items[site].inlined_count + 1 : 1;
    if (tree->calls.count >= INT32_MAX || !VEC_RESERVE(&tree->calls, tree->calls.count + count))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *first = *call ? &tree->calls.items[*call].first_callee : &shaper->part.first_root;
        tree->calls.items[tree->calls.count] =
            (struct call){.caller = *call, .next_sibling = *first, .label = site, .row = i};
        *first = *call = (uint32_t)tree->calls.count++;
    }
    return true;
}

static bool add_entry(struct shaper *shaper, uint32_t index)
{
    const struct profile_entry *entry = &shaper->profile->entries.items[index];
    const struct stack_node *stacks = shaper->profile->stacks.items;
    uint32_t *known = shaper->call_of_stack.items;
    uint32_t stack = entry->stack;
    for (; stack && known[stack] < shaper->part.first_call; stack = stacks[stack].caller)
        if (!VEC_PUSH(&shaper->path, stack))
            return false;
    uint32_t call = known[stack];
    while (shaper->path.count) {
        stack = shaper->path.items[--shaper->path.count];
        if (!add_calls(shaper, stacks[stack].site, &call))
            return false;
        known[stack] = call;
    }
    struct call_tree *tree = shaper->tree;
    tree->of_entry.items[index] = call;
    tally_add(&tree->calls.items[call].total, entry->tally);
    return VEC_PUSH(&tree->leaves, (struct leaf){call, index, entry->tally});
}

/* An entry's stack, and then its caller, are each likely to miss the cache. */
static void prefetch_entries(const struct shaper *shaper, const struct keyed *order)
{
    const struct profile_entry *entries = shaper->profile->entries.items;
    const struct stack_node *stacks = shaper->profile->stacks.items;
    const uint32_t *known = shaper->call_of_stack.items;
    uint32_t far = entries[order[2 * LOOKAHEAD].value].stack;
    uint32_t near = stacks[entries[order[LOOKAHEAD].value].stack].caller;
    uint32_t next = stacks[entries[order[LOOKAHEAD / 2].value].stack].caller;
    prefetch(&stacks[far]);
    prefetch(&known[far]);
    prefetch(&stacks[near]);
    prefetch(&known[near]);
    prefetch(&shaper->tree->calls.items[known[next]]);
}

/* `entries` all have the same event and context key. */
static bool add_part(struct shaper *shaper, const struct keyed *entries, size_t count)
{
    struct call_tree *tree = shaper->tree;
    shaper->part = (struct tree_part){pair_high(entries->key), pair_low(entries->key),
                                      .first_call = (uint32_t)tree->calls.count,
                                      .first_leaf = (uint32_t)tree->leaves.count};
    for (size_t i = 0; i < count; i++) {
        if (count - i > 2 * LOOKAHEAD)
            prefetch_entries(shaper, &entries[i]);
        if (!add_entry(shaper, (uint32_t)entries[i].value))
            return false;
    }
    struct call *calls = tree->calls.items;
    for (size_t i = tree->calls.count; i-- > shaper->part.first_call;)
        tally_add(&calls[calls[i].caller].total, calls[i].total);
    shaper->part.end_call = (uint32_t)tree->calls.count;
    shaper->part.end_leaf = (uint32_t)tree->leaves.count;
    return true;
}

struct error *call_shape_build(const struct row_builder *builder, bool expands,
                               struct call_tree *tree, tree_part_vec *parts)
{
    const struct profile *profile = builder->rows->profile;
    AUTO(vec) VEC(struct keyed) entries = {0};
    TRY_ALLOC(VEC_RESERVE(&entries, profile->entries.count));
    for (size_t i = 0; i < profile->entries.count; i++) {
        uint32_t context = profile->entries.items[i].context;
        uint32_t key = builder->key_of_entry.items[i];
        uint32_t member = builder->member_of_event.items[profile->contexts.items[context].event];
        if (key)
            entries.items[entries.count++] = (struct keyed){pack_pair(member - 1, key - 1), i};
    }
    TRY_ALLOC(sort_keyed(entries.items, entries.count));

    AUTO(shaper) struct shaper shaper = {profile, tree, expands};
    TRY_ALLOC(VEC_RESIZE(&tree->calls, 1) && VEC_RESERVE(&tree->leaves, entries.count + 1) &&
              VEC_RESIZE(&tree->leaves, 1) && VEC_RESIZE(&tree->of_entry, profile->entries.count) &&
              VEC_RESIZE(&shaper.call_of_stack, profile->stacks.count));
    for (size_t start = 0, end = 0; start < entries.count; start = end) {
        while (end < entries.count && entries.items[end].key == entries.items[start].key)
            end++;
        TRY_ALLOC(add_part(&shaper, entries.items + start, end - start) &&
                  VEC_PUSH(parts, shaper.part));
    }
    return NULL;
}
