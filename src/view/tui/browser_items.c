/*
 * The lines of the browser's table. Whether one is unfolded is kept under a hash of its row's keys
 * and its path in the graph, so that it outlasts the rows.
 */
#include "view/tui/browser_state.h"

/*
 * A fold is stored with a serial number, from which the identities below it are made. Setting a
 * fold thus forgets those inside it.
 */
enum { FOLD_BITS = 2, FOLD_MASK = (1 << FOLD_BITS) - 1, INDENT_STEP = 3 };

/* A branch that is still to be listed. */
struct unlisted {
    uint32_t node, indent;
    uint64_t parent_identity, whole;
    bool all_open;
};

typedef VEC(struct unlisted) unlisted_vec;

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_pair(hash, hash_bytes(text, strlen(text))) : hash;
}

static uint64_t row_identity(const struct rows *rows, uint32_t row)
{
    const struct layout *layout = rows->options.layout;
    uint64_t hash = 1;
    for (const struct column *column = layout->columns; column < layout->columns + layout->count;
         column++)
        if (column->kind == COLUMN_SYMBOL)
            hash = hash_pair(hash, (uintptr_t)row_key(rows, row, column));
        else if (!column_is_sum(column))
            hash = hash_pair(hash_text(hash, row_key(rows, row, column)),
                             row_number(rows, row, column));
    return hash;
}

static uint64_t frame_identity(uint64_t parent, const struct graph_label *label)
{
    return hash_text(hash_pair(hash_pair(parent, (uintptr_t)label->function), label->offset),
                     label->line);
}

static struct error *queue_children(const struct browser *browser, const struct graph_node *node,
                                    struct unlisted child, unlisted_vec *queue)
{
    if (browser->options.graph.form == GRAPH_FRACTAL)
        child.whole = node->below.period;
    for (uint32_t i = node->child_count; i--;) {
        child.node = node->first_child + i;
        TRY_ALLOC(VEC_PUSH(queue, child));
    }
    return NULL;
}

static struct error *list_branch(struct browser *browser, uint32_t row, struct unlisted branch,
                                 unlisted_vec *queue)
{
    const struct graph *graph = &browser->graph;
    const struct graph_node *node = &graph->nodes.items[branch.node];
    struct item item = {.row = row,
                        .indent = branch.indent,
                        .identity = frame_identity(branch.parent_identity, node->label),
                        .label = node->label,
                        .tally = node->total,
                        .whole = branch.whole,
                        .can_open = node->child_count > 0};
    uint64_t stored = table_get(&browser->folds, item.identity);
    enum fold fold = stored ? stored & FOLD_MASK : branch.all_open ? FOLD_ALL_OPEN : FOLD_CLOSED;
    item.is_open = item.can_open && fold != FOLD_CLOSED;
    TRY_ALLOC(VEC_PUSH(&browser->items, item));
    if (!item.is_open)
        return NULL;
    struct item link = {.row = row,
                        .indent = branch.indent + INDENT_STEP,
                        .identity = hash_pair(item.identity, stored)};
    while (graph_node_continues(graph, node)) {
        node = &graph->nodes.items[node->first_child];
        link.label = node->label;
        link.identity = frame_identity(link.identity, node->label);
        TRY_ALLOC(VEC_PUSH(&browser->items, link));
    }
    struct unlisted child = {0, link.indent, link.identity, branch.whole, fold == FOLD_ALL_OPEN};
    return queue_children(browser, node, child, queue);
}

static struct error *list_graph(struct browser *browser, struct item row, uint64_t stored)
{
    const struct rows *rows = browser->rows;
    size_t member = row_main_member(rows, row.row);
    struct graph_options options = graph_options_for(&browser->options.graph, rows, member);
    struct unlisted child = {0, INDENT_STEP, hash_pair(row.identity, stored), options.whole,
                             (stored & FOLD_MASK) == FOLD_ALL_OPEN};
    /* Whoever opens a small row wants to see its graph too. */
    options.whole = row_weight(rows, row.row, member);
    options.from_row = true;
    TRY(graph_build(&browser->graph, rows, row.row, member, &options));
    const struct graph_node *top = browser->graph.nodes.items;
    if (top->child_count == 1 &&
        top[top->first_child].label->function == row_function(rows, row.row) &&
        top[top->first_child].child_count)
        top += top->first_child;
    AUTO(vec) unlisted_vec queue = {0};
    TRY(queue_children(browser, top, child, &queue));
    while (queue.count)
        TRY(list_branch(browser, row.row, queue.items[--queue.count], &queue));
    return NULL;
}

static struct error *list_row(struct browser *browser, uint32_t row)
{
    const struct rows *rows = browser->rows;
    const struct row_sums *sums = row_sums(rows, row, row_main_member(rows, row));
    struct item item = {.row = row,
                        .identity = row_identity(rows, row),
                        .can_open = rows->options.graphs && (sums->first_call || sums->first_leaf)};
    uint64_t stored = table_get(&browser->folds, item.identity);
    item.is_open = item.can_open && (stored & FOLD_MASK) != FOLD_CLOSED;
    TRY_ALLOC(VEC_PUSH(&browser->items, item));
    return item.is_open ? list_graph(browser, item, stored) : NULL;
}

struct error *items_list(struct browser *browser, uint64_t identity)
{
    struct position *position = &browser->position;
    browser->items.count = 0;
    for (size_t i = 0; browser->rows && i < browser->rows->shown.count; i++)
        TRY(list_row(browser, browser->rows->shown.items[i]));
    size_t found = 0;
    while (found < browser->items.count && browser->items.items[found].identity != identity)
        found++;
    position->selected = found < browser->items.count ? found : 0;
    return NULL;
}

static struct error *store_fold(struct browser *browser, const struct item *item, enum fold fold)
{
    TRY_ALLOC(
        table_put(&browser->folds, item->identity, ++browser->fold_count << FOLD_BITS | fold));
    return NULL;
}

struct error *items_fold(struct browser *browser, const struct item *item, enum fold fold)
{
    TRY(store_fold(browser, item, fold));
    return items_list(browser, item->identity);
}

struct error *items_unfold_all(struct browser *browser)
{
    const struct rows *rows = browser->rows;
    VEC_EACH (item, &browser->items) {
        size_t member = row_main_member(rows, item->row);
        if (!item->label &&
            row_percent(rows, item->row, member) >= browser->options.graph.threshold)
            TRY(store_fold(browser, item, FOLD_ALL_OPEN));
    }
    return NULL;
}
