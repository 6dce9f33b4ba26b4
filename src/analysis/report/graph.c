#include "analysis/report/graph.h"

#include "base/sort.h"

enum heading {
    TO_CALLER,  /* `at` is a call, and its caller is next */
    TO_CALLEES, /* `at` is a call, and all its callees are next */
    ALONG_PATH, /* `at` is an index into `paths`, and the following label is next */
};

enum { LOOKAHEAD = 8 };

static const uint32_t END_OF_PATH = UINT32_MAX;

/* Samples that have reached a node of the graph. A negative tally takes back part of another's. */
struct walker {
    uint32_t at;
    uint32_t heading : 2, label : 30;
    struct tally tally;
};

struct branch {
    const struct graph_label *label;
    struct tally total;
    size_t walkers; /* their number, and then where the next one goes */
};

struct pending {
    uint32_t node;
    size_t first_walker; /* the others run to the end of `waiting` */
};

struct graph_scratch {
    VEC(struct walker) waiting, moving;
    VEC(struct pending) pending;
    VEC(struct branch) branches;
    u32_vec branch_of_label; /* an index plus 1; all zero between steps */
    u32_vec paths;
};

void graph_cleanup(struct graph *graph)
{
    vec_cleanup(&graph->nodes);
    struct graph_scratch *scratch = TAKE(graph->scratch);
    if (!scratch)
        return;
    vec_cleanup(&scratch->waiting);
    vec_cleanup(&scratch->moving);
    vec_cleanup(&scratch->pending);
    vec_cleanup(&scratch->branches);
    vec_cleanup(&scratch->branch_of_label);
    vec_cleanup(&scratch->paths);
    free(scratch);
}

static struct tally negated(struct tally tally)
{
    return (struct tally){-tally.samples, -tally.period};
}

static inline bool start_at_call(struct graph_scratch *scratch, const struct call_tree *tree,
                                 enum heading heading, uint32_t call, struct tally tally)
{
    return !call || VEC_PUSH(&scratch->moving,
                             (struct walker){call, heading, tree->calls.items[call].label, tally});
}

static inline bool start_on_path(struct graph_scratch *scratch, uint32_t at, struct tally tally)
{
    uint32_t label = scratch->paths.items[at];
    return label == END_OF_PATH ||
           VEC_PUSH(&scratch->moving, (struct walker){at, ALONG_PATH, label, tally});
}

/* Starts where the row is called: once for a recursion, at its outer or its inner end. */
static bool start_at_calls(struct graph_scratch *scratch, const struct call_tree *tree,
                           uint32_t first, bool callers_first)
{
    bool done = true;
    for (uint32_t id = first; id && done; id = tree->calls.items[id].next_in_row) {
        const struct call *call = &tree->calls.items[id];
        if (callers_first)
            done = call->enclosing || start_at_call(scratch, tree, TO_CALLEES, id, call->total);
        else
            done = start_at_call(scratch, tree, TO_CALLER, id, call->total) &&
                   start_at_call(scratch, tree, TO_CALLER, call->enclosing, negated(call->total));
    }
    return done;
}

/* Paths are laid down from the leaf, and so are followed backwards. */
static bool start_at_outermost_caller(struct graph_scratch *scratch, const struct call_tree *tree,
                                      const struct leaf *leaf, uint32_t row)
{
    uint32_t outermost = 0;
    if (scratch->paths.count >= INT32_MAX || !VEC_PUSH(&scratch->paths, END_OF_PATH))
        return false;
    for (uint32_t at = leaf->call; at; at = tree->calls.items[at].caller) {
        if (tree->calls.items[at].row == row)
            outermost = (uint32_t)scratch->paths.count;
        if (!VEC_PUSH(&scratch->paths, tree->calls.items[at].label))
            return false;
    }
    return start_on_path(scratch, (uint32_t)scratch->paths.count - 1, leaf->tally) &&
           (!outermost || start_on_path(scratch, outermost, negated(leaf->tally)));
}

/* Gives the row's own samples their whole stack, in place of the part that start_at_calls gave. */
static bool start_at_leaves(struct graph_scratch *scratch, const struct rows *rows, uint32_t row,
                            uint32_t first, bool callers_first)
{
    const struct call_tree *tree = rows->calls;
    bool done = true;
    for (uint32_t id = first; id && done; id = tree->leaves.items[id].next_in_row) {
        const struct leaf *leaf = &tree->leaves.items[id];
        if (callers_first) {
            done = start_at_outermost_caller(scratch, tree, leaf, row);
            continue;
        }
        uint32_t call = rows->options.layout->children ? call_of_row(tree, leaf->call, row) : 0;
        done = call == leaf->call ||
               (start_at_call(scratch, tree, TO_CALLER, leaf->call, leaf->tally) &&
                start_at_call(scratch, tree, TO_CALLER, call, negated(leaf->tally)));
    }
    return done;
}

static inline bool advance(struct graph_scratch *scratch, const struct call_tree *tree,
                           const struct walker *walker)
{
    const struct call *calls = tree->calls.items;
    if (walker->heading == ALONG_PATH)
        return start_on_path(scratch, walker->at - 1, walker->tally);
    if (walker->heading == TO_CALLER)
        return start_at_call(scratch, tree, TO_CALLER, calls[walker->at].caller, walker->tally);
    for (uint32_t at = calls[walker->at].first_callee; at; at = calls[at].next_sibling)
        if (!start_at_call(scratch, tree, TO_CALLEES, at, calls[at].total))
            return false;
    return true;
}

static inline void prefetch_steps(const struct call_tree *tree, const struct walker *walkers)
{
    const struct call *calls = tree->calls.items;
    const struct walker *far = &walkers[2 * LOOKAHEAD], *near = &walkers[LOOKAHEAD];
    if (far->heading != ALONG_PATH)
        prefetch(&calls[far->at]);
    if (near->heading != ALONG_PATH)
        prefetch(&calls[near->heading == TO_CALLER ? calls[near->at].caller
                                                   : calls[near->at].first_callee]);
}

static int compare_branches(const void *first, const void *second)
{
    const struct branch *a = first;
    const struct branch *b = second;
    int order = COMPARE(b->total.period, a->total.period);
    order = order ? order : profile_function_compare(a->label->function, b->label->function);
    order = order ? order : COMPARE(a->label->offset, b->label->offset);
    return order
               ? order
               : strcmp(a->label->line ? a->label->line : "", b->label->line ? b->label->line : "");
}

/* Sums the moving walkers by label. */
static bool find_branches(struct graph_scratch *scratch, const struct call_tree *tree,
                          struct tally *all)
{
    scratch->branches.count = 0;
    VEC_EACH (walker, &scratch->moving) {
        uint32_t *index = &scratch->branch_of_label.items[walker->label];
        if (!*index) {
            if (!VEC_PUSH(&scratch->branches, (struct branch){&tree->labels.items[walker->label]}))
                return false;
            *index = (uint32_t)scratch->branches.count;
        }
        struct branch *branch = &scratch->branches.items[*index - 1];
        tally_add(&branch->total, walker->tally);
        branch->walkers++;
    }
    VEC_EACH (branch, &scratch->branches) {
        tally_add(all, branch->total);
        scratch->branch_of_label.items[branch->label - tree->labels.items] = 0;
    }
    return true;
}

static void prune_branches(struct graph_scratch *scratch, uint64_t least_period)
{
    size_t kept = 0;
    VEC_EACH (branch, &scratch->branches)
        if (branch->total.samples && branch->total.period >= least_period)
            scratch->branches.items[kept++] = *branch;
    scratch->branches.count = kept;
    VEC_SORT(&scratch->branches, compare_branches);
}

/* Makes a child of `parent` for each branch, and lets its walkers wait for their turn. */
static bool add_children(struct graph *graph, const struct call_tree *tree, uint32_t parent)
{
    struct graph_scratch *scratch = graph->scratch;
    uint32_t *branch_of_label = scratch->branch_of_label.items;
    graph->nodes.items[parent].first_child = (uint32_t)graph->nodes.count;
    graph->nodes.items[parent].child_count = (uint32_t)scratch->branches.count;
    if (graph->nodes.count >= INT32_MAX ||
        !VEC_RESERVE(&graph->nodes, graph->nodes.count + scratch->branches.count) ||
        !VEC_RESERVE(&scratch->pending, scratch->pending.count + scratch->branches.count) ||
        !VEC_RESERVE(&scratch->waiting, scratch->waiting.count + scratch->moving.count))
        return false;
    for (uint32_t i = 0; i < scratch->branches.count; i++) {
        struct branch *branch = &scratch->branches.items[i];
        size_t first = scratch->waiting.count;
        scratch->waiting.count += branch->walkers;
        branch->walkers = first;
        branch_of_label[branch->label - tree->labels.items] = i + 1;
        scratch->pending.items[scratch->pending.count++] =
            (struct pending){(uint32_t)graph->nodes.count, first};
        graph->nodes.items[graph->nodes.count++] =
            (struct graph_node){.label = branch->label, .total = branch->total, .parent = parent};
    }
    VEC_EACH (walker, &scratch->moving)
        if (branch_of_label[walker->label])
            scratch->waiting
                .items[scratch->branches.items[branch_of_label[walker->label] - 1].walkers++] =
                *walker;
    VEC_EACH (branch, &scratch->branches)
        branch_of_label[branch->label - tree->labels.items] = 0;
    return true;
}

static struct error *grow(struct graph *graph, const struct call_tree *tree,
                          const struct graph_options *options)
{
    struct graph_scratch *scratch = graph->scratch;
    for (uint32_t node = 0;;) {
        struct tally *below = &graph->nodes.items[node].below;
        TRY_ALLOC(find_branches(scratch, tree, below));
        prune_branches(scratch, share_of_period(options->relative ? below->period : options->whole,
                                                options->threshold));
        TRY_ALLOC(add_children(graph, tree, node));
        if (!scratch->pending.count)
            return NULL;
        struct pending next = scratch->pending.items[--scratch->pending.count];
        scratch->moving.count = 0;
        for (size_t i = next.first_walker; i < scratch->waiting.count; i++) {
            if (scratch->waiting.count - i > 2 * LOOKAHEAD)
                prefetch_steps(tree, &scratch->waiting.items[i]);
            TRY_ALLOC(advance(scratch, tree, &scratch->waiting.items[i]));
        }
        scratch->waiting.count = next.first_walker;
        node = next.node;
    }
}

struct error *graph_build(struct graph *graph, const struct rows *rows, uint32_t row, size_t member,
                          const struct graph_options *options)
{
    graph->nodes.count = 0;
    TRY_ALLOC(VEC_PUSH(&graph->nodes, (struct graph_node){0}));
    if (!rows->options.graphs ||
        (!options->relative &&
         row_weight(rows, row, member) < share_of_period(options->whole, options->threshold)))
        return NULL;
    TRY_ALLOC(graph->scratch || (graph->scratch = calloc(1, sizeof *graph->scratch)));
    struct graph_scratch *scratch = graph->scratch;
    scratch->waiting.count = scratch->moving.count = scratch->pending.count = 0;
    scratch->paths.count = 0;
    const struct row_sums *sums = row_sums(rows, row, member);
    TRY_ALLOC(VEC_RESIZE(&scratch->branch_of_label, rows->calls->labels.count));
    TRY_ALLOC(start_at_calls(scratch, rows->calls, sums->first_call, options->callers_first));
    if (!options->from_row || !sums->first_call)
        TRY_ALLOC(start_at_leaves(scratch, rows, row, sums->first_leaf, options->callers_first));
    TRY(grow(graph, rows->calls, options));
    graph->nodes.items[0].total = graph->nodes.items[0].below;
    return NULL;
}

struct error *graph_list_ends(const struct graph *graph, uint64_t least_period, u32_vec *out)
{
    AUTO(vec) VEC(struct keyed) ends = {0};
    for (uint32_t i = 1; i < graph->nodes.count; i++) {
        struct tally own = graph_node_own(&graph->nodes.items[i]);
        if (own.samples && own.period >= least_period)
            TRY_ALLOC(VEC_PUSH(&ends, (struct keyed){~own.period, i}));
    }
    TRY_ALLOC(sort_keyed(ends.items, ends.count) && VEC_RESIZE(out, ends.count));
    for (size_t i = 0; i < ends.count; i++)
        out->items[i] = (uint32_t)ends.items[i].value;
    return NULL;
}
