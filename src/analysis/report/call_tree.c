#include "analysis/report/call_tree.h"

#include "analysis/report/call_shape.h"
#include "analysis/report/row_builder.h"
#include "base/pages.h"
#include "base/workers.h"

enum { LABEL_WORDS = 3, LOOKAHEAD = 16, STACKS_WORTH_A_THREAD = 4096 };

struct frame_keys {
    uint32_t label, place;
};

struct tree_builder {
    struct row_builder *rows;
    struct call_tree *tree;
    bool children, expands;
    bool has_most_samples; /* so that nearly every site and stack will be needed */
    tree_part_vec parts;
    u32_vec frames_of_site; /* the index of its outermost plus 1; 0 until it is met */
    VEC(struct frame_keys) frames;
    struct tuples label_ids;
    u32_vec innermost; /* for each row, during the walk */
};

static void tree_builder_cleanup(struct tree_builder *builder)
{
    vec_cleanup(&builder->parts);
    vec_cleanup(&builder->frames_of_site);
    vec_cleanup(&builder->frames);
    tuples_cleanup(&builder->label_ids);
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
    builder->frames_of_site.items[id] = (uint32_t)builder->frames.count + 1;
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

/* What needs no calls. */
static struct error *prepare_rows(struct tree_builder *builder)
{
    const struct rows *rows = builder->rows->rows;
    TRY(builder_sum_entries(builder->rows));
    TRY_ALLOC(VEC_RESIZE(&builder->frames_of_site, rows->profile->sites.count));
    if (rows->options.graphs && rows->options.graph_key == GRAPH_BY_FUNCTION)
        TRY_ALLOC(VEC_RESIZE(&builder->tree->labels, rows->profile->functions.count));
    for (uint32_t id = 0; builder->has_most_samples && id < rows->profile->sites.count; id++)
        TRY(key_site(builder, id));
    return NULL;
}

static struct error *prepare(void *context, UNUSED unsigned worker, size_t task)
{
    struct tree_builder *builder = context;
    if (task)
        return prepare_rows(builder);
    if (builder->has_most_samples)
        pages_populate(builder->tree->calls.items,
                       builder->rows->rows->profile->stacks.count * sizeof(struct call));
    return call_shape_build(builder->rows, builder->expands, builder->tree, &builder->parts);
}

static struct error *name_calls(struct tree_builder *builder, const struct tree_part *part)
{
    struct call *calls = builder->tree->calls.items;
    const uint32_t *frames_of_site = builder->frames_of_site.items;
    for (uint32_t id = part->first_call; id < part->end_call; id++) {
        struct call *call = &calls[id];
        if (UNLIKELY(!frames_of_site[call->label]))
            TRY(key_site(builder, call->label));
        struct frame_keys keys = builder->frames.items[frames_of_site[call->label] - 1 + call->row];
        call->label = keys.label;
        TRY(builder_row(builder->rows, part->context_key, keys.place, &call->row));
    }
    return NULL;
}

static void give_leaves_to_rows(const struct tree_builder *builder, const struct tree_part *part)
{
    const struct rows *rows = builder->rows->rows;
    const struct call_tree *tree = builder->tree;
    for (uint32_t id = part->first_leaf; id < part->end_leaf; id++) {
        struct leaf *leaf = &tree->leaves.items[id];
        if (part->end_leaf - id > LOOKAHEAD)
            prefetch(&tree->calls.items[leaf[LOOKAHEAD].call]);
        uint32_t row = rows->of_entry.items[leaf->next_in_row];
        if (row == NO_ROW)
            continue;
        struct row_sums *sums = row_sums(rows, row, part->member);
        if (builder->children && !call_of_row(tree, leaf->call, row))
            sums->children += leaf->tally.period;
        if (leaf->call) {
            leaf->next_in_row = sums->first_leaf;
            sums->first_leaf = id;
        }
    }
}

static void enter_call(struct tree_builder *builder, uint32_t member, uint32_t id, uint32_t depth)
{
    struct rows *rows = builder->rows->rows;
    struct call *call = &builder->tree->calls.items[id];
    if (call->row == NO_ROW)
        return;
    struct row_sums *sums = row_sums(rows, call->row, member);
    call->next_in_row = sums->first_call;
    sums->first_call = id;
    call->enclosing = builder->innermost.items[call->row];
    builder->innermost.items[call->row] = id;
    if (call->enclosing)
        return; /* a sample counts once, however deep the recursion */
    sums->children += call->total.period;
    rows->all.items[call->row].depth = MIN(rows->all.items[call->row].depth, depth);
}

static void sum_children(struct tree_builder *builder, const struct tree_part *part)
{
    const struct call *calls = builder->tree->calls.items;
    uint32_t depth = 0;
    for (uint32_t at = part->first_root; at;) {
        prefetch(&calls[calls[at].next_sibling]);
        enter_call(builder, part->member, at, depth++);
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

static struct error *join_to_rows(struct tree_builder *builder, const struct tree_part *part)
{
    TRY(name_calls(builder, part));
    give_leaves_to_rows(builder, part);
    if (!builder->children)
        return NULL;
    TRY_ALLOC(VEC_RESIZE(&builder->innermost, builder->rows->rows->all.count));
    sum_children(builder, part);
    return NULL;
}

static bool has_most_samples(const struct row_builder *builder)
{
    const struct profile *profile = builder->rows->profile;
    size_t shown = 0;
    VEC_EACH (key, &builder->key_of_entry)
        shown += *key != 0;
    return shown > profile->entries.count / 2;
}

struct error *call_tree_new(struct row_builder *builder, struct call_tree **out)
{
    const struct profile *profile = builder->rows->profile;
    AUTO(call_tree) struct call_tree *tree = calloc(1, sizeof *tree);
    AUTO(tree_builder)
    struct tree_builder building = {.rows = builder,
                                    .tree = tree,
                                    .children = builder->rows->options.layout->children,
                                    .expands = rows_expand_inlines(builder->rows),
                                    .has_most_samples = has_most_samples(builder),
                                    .label_ids.width = LABEL_WORDS};
    /* A stack is a call in each tree that has it, and most are in one. */
    TRY_ALLOC(tree && VEC_RESERVE(&tree->calls, profile->stacks.count + profile->stacks.count / 4));
    bool is_large = profile->workers > 1 && profile->stacks.count > STACKS_WORTH_A_THREAD;
    TRY(workers_run(1 + is_large, 2, prepare, &building));
    VEC_EACH (part, &building.parts)
        TRY(join_to_rows(&building, part));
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
