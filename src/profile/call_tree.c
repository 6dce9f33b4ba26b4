#include "profile/call_tree.h"

#include "base/sort.h"
#include "profile/row_builder.h"

enum { LABEL_WORDS = 3, LOOKAHEAD = 8 };

struct frame_keys {
    uint32_t label, place;
};

/* Where a site's frames are, outermost first. */
struct frame_span {
    uint32_t first, count;
};

struct tree_builder {
    struct row_builder *rows;
    struct call_tree *tree;
    bool children, expands;
    VEC(struct frame_span) spans; /* by site; the count is 0 until it is met */
    VEC(struct frame_keys) frames;
    struct tuples label_ids;
    u32_vec call_of_stack; /* stale if below `first_call` */
    u32_vec path;
    u32_vec innermost; /* for each row, during the walk */
    /* The tree that is being built. */
    uint32_t context_key, member, first_call, first_root;
};

static void tree_builder_cleanup(struct tree_builder *builder)
{
    vec_cleanup(&builder->spans);
    vec_cleanup(&builder->frames);
    tuples_cleanup(&builder->label_ids);
    vec_cleanup(&builder->call_of_stack);
    vec_cleanup(&builder->path);
    vec_cleanup(&builder->innermost);
}

static struct error *find_label(struct tree_builder *builder, const struct profile_site *site,
                                const struct profile_frame *frame, uint32_t *id)
{
    const struct rows_options *options = &builder->rows->rows->options;
    struct graph_label label = {.function = frame->function};
    if (!options->graphs)
        return NULL;
    if (options->graph_key == GRAPH_BY_FUNCTION) {
        *id = label.function->id;
        builder->tree->labels.items[*id] = label;
        return NULL;
    }
    if (frame->file)
        TRY(builder_line_text(builder->rows, site, frame, &label.line));
    if (options->graph_key == GRAPH_BY_ADDRESS)
        label.offset = location_offset_in_function(site->location);
    uint64_t words[LABEL_WORDS] = {(uintptr_t)label.function, (uintptr_t)label.line, label.offset};
    TRY_ALLOC(tuples_intern(&builder->label_ids, words, id));
    TRY_ALLOC(*id < builder->tree->labels.count || VEC_PUSH(&builder->tree->labels, label));
    return NULL;
}

static struct error *key_site(struct tree_builder *builder, uint32_t id)
{
    const struct profile_site *site = &builder->rows->rows->profile->sites.items[id];
    uint32_t count = builder->expands ? site->inlined_count + 1 : 1;
    builder->spans.items[id] = (struct frame_span){(uint32_t)builder->frames.count, count};
    for (uint32_t i = count; i--;) {
        struct profile_frame frame =
            builder->expands ? *site_frame(site, i) : site_as_one_frame(site);
        struct frame_keys keys = {.place = NO_PLACE};
        TRY(find_label(builder, site, &frame, &keys.label));
        if (builder->children)
            TRY(builder_find_place(builder->rows, site, &frame, &keys.place));
        TRY_ALLOC(VEC_PUSH(&builder->frames, keys));
    }
    return NULL;
}

/* Adds the frames of a site below `*call`, and moves it to the last. */
static struct error *add_calls(struct tree_builder *builder, uint32_t site, uint32_t *call)
{
    struct call_tree *tree = builder->tree;
    if (!builder->spans.items[site].count)
        TRY(key_site(builder, site));
    struct frame_span span = builder->spans.items[site];
    TRY_ALLOC(tree->calls.count < INT32_MAX &&
              VEC_RESERVE(&tree->calls, tree->calls.count + span.count));
    for (uint32_t i = 0; i < span.count; i++) {
        struct frame_keys keys = builder->frames.items[span.first + i];
        uint32_t *first = *call ? &tree->calls.items[*call].first_callee : &builder->first_root;
        struct call *added = &tree->calls.items[tree->calls.count];
        *added = (struct call){.caller = *call, .next_sibling = *first, .label = keys.label};
        TRY(builder_row(builder->rows, builder->context_key, keys.place, &added->row));
        *first = *call = (uint32_t)tree->calls.count++;
    }
    return NULL;
}

static struct error *add_stack(struct tree_builder *builder, uint32_t stack, uint32_t *call)
{
    const struct profile_stack *stacks = builder->rows->rows->profile->stacks.items;
    uint32_t *known = builder->call_of_stack.items;
    builder->path.count = 0;
    for (; stack && known[stack] < builder->first_call; stack = stacks[stack].caller)
        TRY_ALLOC(VEC_PUSH(&builder->path, stack));
    *call = known[stack];
    for (size_t i = builder->path.count; i--;) {
        TRY(add_calls(builder, stacks[builder->path.items[i]].site, call));
        known[builder->path.items[i]] = *call;
    }
    return NULL;
}

static struct error *add_entry(struct tree_builder *builder, size_t index)
{
    struct rows *rows = builder->rows->rows;
    struct call_tree *tree = builder->tree;
    const struct profile_entry *entry = &rows->profile->entries.items[index];
    uint32_t row = rows->of_entry.items[index];
    uint32_t call = 0;
    if (row == NO_ROW && !builder->children)
        return NULL;
    TRY(add_stack(builder, entry->stack, &call));
    tree->of_entry.items[index] = call;
    tally_add(&tree->calls.items[call].total, entry->tally);
    if (row == NO_ROW)
        return NULL;
    struct row_sums *sums = row_sums(rows, row, builder->member);
    if (builder->children && !call_of_row(tree, call, row))
        sums->children += entry->tally.period;
    if (call && rows->options.graphs) {
        TRY_ALLOC(VEC_PUSH(&tree->leaves, (struct leaf){call, sums->first_leaf, entry->tally}));
        sums->first_leaf = (uint32_t)tree->leaves.count - 1;
    }
    return NULL;
}

static void enter_call(struct tree_builder *builder, uint32_t id, uint32_t depth)
{
    struct rows *rows = builder->rows->rows;
    struct call *call = &builder->tree->calls.items[id];
    if (call->row == NO_ROW)
        return;
    struct row_sums *sums = row_sums(rows, call->row, builder->member);
    call->next_in_row = sums->first_call;
    sums->first_call = id;
    call->enclosing = builder->innermost.items[call->row];
    builder->innermost.items[call->row] = id;
    if (call->enclosing)
        return; /* a sample counts once, however deep the recursion */
    sums->children += call->total.period;
    rows->all.items[call->row].depth = MIN(rows->all.items[call->row].depth, depth);
}

static void sum_children(struct tree_builder *builder)
{
    const struct call *calls = builder->tree->calls.items;
    uint32_t depth = 0;
    for (uint32_t at = builder->first_root; at;) {
        __builtin_prefetch(&calls[calls[at].next_sibling]);
        enter_call(builder, at, depth++);
        if (calls[at].first_callee) {
            at = calls[at].first_callee;
            continue;
        }
        for (; at; at = calls[at].caller) {
            depth--;
            if (calls[at].row != NO_ROW)
                builder->innermost.items[calls[at].row] = calls[at].enclosing;
            if (calls[at].next_sibling)
                break;
        }
        at = calls[at].next_sibling;
    }
}

/* An entry's stack, and then its caller and its site, are each likely to miss the cache. */
static void prefetch_entries(const struct tree_builder *builder, const struct keyed *entries)
{
    const struct profile *profile = builder->rows->rows->profile;
    const struct profile_stack *stacks = profile->stacks.items;
    uint32_t far = profile->entries.items[entries[2 * LOOKAHEAD].value].stack;
    const struct profile_stack *near =
        &stacks[profile->entries.items[entries[LOOKAHEAD].value].stack];
    __builtin_prefetch(&stacks[far]);
    __builtin_prefetch(&builder->call_of_stack.items[far]);
    __builtin_prefetch(&stacks[near->caller]);
    __builtin_prefetch(&builder->call_of_stack.items[near->caller]);
    __builtin_prefetch(&builder->spans.items[near->site]);
    __builtin_prefetch(&profile->sites.items[near->site]);
    const struct profile_stack *next =
        &stacks[profile->entries.items[entries[LOOKAHEAD / 2].value].stack];
    __builtin_prefetch(&builder->tree->calls.items[builder->call_of_stack.items[next->caller]]);
    uint32_t row = builder->rows->rows->of_entry.items[entries[LOOKAHEAD].value];
    if (row != NO_ROW)
        __builtin_prefetch(row_sums(builder->rows->rows, row, builder->member));
}

/* `entries` all have the same event and context key. */
static struct error *build_tree(struct tree_builder *builder, const struct keyed *entries,
                                size_t count)
{
    struct call_tree *tree = builder->tree;
    builder->member = pair_high(entries->key);
    builder->context_key = pair_low(entries->key);
    builder->first_call = (uint32_t)tree->calls.count;
    builder->first_root = 0;
    for (size_t i = 0; i < count; i++) {
        if (count - i > 2 * LOOKAHEAD && builder->call_of_stack.count)
            prefetch_entries(builder, &entries[i]);
        TRY(add_entry(builder, entries[i].value));
    }
    if (!builder->children)
        return NULL;
    for (size_t i = tree->calls.count; i-- > builder->first_call;)
        tally_add(&tree->calls.items[tree->calls.items[i].caller].total,
                  tree->calls.items[i].total);
    TRY_ALLOC(VEC_RESIZE(&builder->innermost, builder->rows->rows->all.count));
    sum_children(builder);
    return NULL;
}

static struct error *build_trees(struct tree_builder *builder)
{
    const struct row_builder *rows = builder->rows;
    const struct profile *profile = rows->rows->profile;
    AUTO(vec) VEC(struct keyed) entries = {0};
    TRY_ALLOC(VEC_RESERVE(&entries, profile->entries.count));
    for (size_t i = 0; i < profile->entries.count; i++) {
        uint32_t context = profile->entries.items[i].context;
        uint32_t key = rows->key_of_context.items[context];
        uint32_t member = rows->member_of_event.items[profile->contexts.items[context].event];
        if (key)
            entries.items[entries.count++] = (struct keyed){pack_pair(member - 1, key - 1), i};
    }
    TRY_ALLOC(sort_keyed(entries.items, entries.count));
    for (size_t start = 0, end = 0; start < entries.count; start = end) {
        while (end < entries.count && entries.items[end].key == entries.items[start].key)
            end++;
        TRY(build_tree(builder, entries.items + start, end - start));
    }
    return NULL;
}

struct error *call_tree_new(struct row_builder *builder, struct call_tree **out)
{
    const struct rows *rows = builder->rows;
    AUTO(call_tree) struct call_tree *tree = calloc(1, sizeof *tree);
    AUTO(tree_builder)
    struct tree_builder building = {.rows = builder,
                                    .tree = tree,
                                    .children = rows->options.layout->children,
                                    .expands = rows_expand_inlines(rows),
                                    .label_ids.width = LABEL_WORDS};
    /* A stack is a call in each tree that has it, and most are in one. */
    size_t likely_calls = rows->profile->stacks.count + rows->profile->stacks.count / 4;
    TRY_ALLOC(tree && VEC_RESERVE(&tree->calls, likely_calls) && VEC_RESIZE(&tree->calls, 1) &&
              VEC_RESIZE(&tree->leaves, 1) &&
              VEC_RESIZE(&tree->of_entry, rows->profile->entries.count) &&
              VEC_RESIZE(&building.spans, rows->profile->sites.count) &&
              VEC_RESIZE(&building.call_of_stack, rows->profile->stacks.count));
    if (rows->options.graphs && rows->options.graph_key == GRAPH_BY_FUNCTION)
        TRY_ALLOC(VEC_RESIZE(&tree->labels, rows->profile->functions.count));
    TRY(build_trees(&building));
    *out = TAKE(tree);
    return NULL;
}

void call_tree_free(struct call_tree *tree)
{
    if (!tree)
        return;
    vec_cleanup(&tree->calls);
    vec_cleanup(&tree->leaves);
    vec_cleanup(&tree->labels);
    vec_cleanup(&tree->of_entry);
    free(tree);
}
