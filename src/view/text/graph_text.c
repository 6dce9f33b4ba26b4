#include "view/text/graph_text.h"

#include "base/ordered_output.h"
#include "view/text/cells.h"
#include "view/text/separated.h"

static const char MARGIN[] = "            ";
static const char OPEN_LEVEL[] = "|          ";
static const char CLOSED_LEVEL[] = "           ";
static const char FLAT_MARGIN[] = "                ";

enum { LEVEL_WIDTH = sizeof OPEN_LEVEL - 1 };

/* A node whose children are being drawn. */
struct level {
    const struct graph_node *node;
    uint32_t next_child;
    struct tally left; /* of what goes on below the node */
};

struct drawing {
    const struct graph *graph;
    const struct report_style *style;
    uint64_t whole;
    enum unit unit; /* Periods are shown in it. */
    struct output *out;
    struct output indent, name;
    VEC(struct level) levels;
};

static void drawing_cleanup(struct drawing *drawing)
{
    output_cleanup(&drawing->indent);
    output_cleanup(&drawing->name);
    vec_cleanup(&drawing->levels);
}

void colour_start(const struct report_style *style, double percent, struct output *out)
{
    if (style->colour && heat_of(percent) != HEAT_COLD)
        output_string(out, heat_of(percent) == HEAT_HOT ? "\033[31m" : "\033[32m");
}

void colour_end(const struct report_style *style, double percent, struct output *out)
{
    if (style->colour && heat_of(percent) != HEAT_COLD)
        output_string(out, "\033[m");
}

static void value_text(const struct drawing *drawing, struct tally tally, uint64_t whole)
{
    enum graph_value value = drawing->style->graph.value;
    if (value != GRAPH_PERCENT) {
        amount_text(value == GRAPH_COUNT ? tally.samples : tally.period,
                    value == GRAPH_COUNT ? UNIT_COUNT : drawing->unit, 0, drawing->out);
        return;
    }
    double percent = percent_of(tally.period, whole);
    colour_start(drawing->style, percent, drawing->out);
    percent_text(percent, 0, drawing->out);
    colour_end(drawing->style, percent, drawing->out);
}

static void indent(const struct drawing *drawing)
{
    output_bytes(drawing->out, drawing->indent.data, drawing->indent.size);
}

static void label_text(struct drawing *drawing, const struct graph_node *node)
{
    const char *separator = drawing->style->separator;
    drawing->name.size = 0;
    graph_label_text(node->label, separator ? &drawing->name : drawing->out);
    if (separator)
        separated_name(drawing->out, output_text(&drawing->name) ?: "", separator);
}

static struct error *label_line(struct drawing *drawing, const struct graph_node *node)
{
    label_text(drawing, node);
    output_char(drawing->out, '\n');
    return output_spill(drawing->out);
}

/* Draws the frames that all of a node's samples go on to, one a line, and moves to the last. */
static struct error *draw_chain(struct drawing *drawing, const struct graph_node **node)
{
    while (graph_node_continues(drawing->graph, *node)) {
        *node = &drawing->graph->nodes.items[(*node)->first_child];
        indent(drawing);
        TRY(label_line(drawing, *node));
    }
    return NULL;
}

static void start_branch(struct drawing *drawing, const struct level *level, struct tally tally,
                         bool is_last)
{
    bool relative = drawing->style->graph.form == GRAPH_FRACTAL;
    indent(drawing);
    output_string(drawing->out, is_last ? " --" : "|--");
    value_text(drawing, tally, relative ? level->node->below.period : drawing->whole);
    output_string(drawing->out, "--");
}

static struct error *draw_branches(struct drawing *drawing, const struct graph_node *top)
{
    const struct graph_style *style = &drawing->style->graph;
    TRY_ALLOC(VEC_PUSH(&drawing->levels, (struct level){top, 0, top->below}));
    while (drawing->levels.count) {
        TRY_ALLOC(!drawing->indent.failure);
        struct level *level = &VEC_LAST(&drawing->levels);
        uint32_t count = level->node->child_count;
        if (style->limit)
            count = (uint32_t)MIN(count, style->limit);
        if (level->next_child == count) {
            if (style->form == GRAPH_FRACTAL && count && level->left.samples) {
                start_branch(drawing, level, level->left, true);
                output_string(drawing->out, "[...]\n");
                TRY(output_spill(drawing->out));
            }
            drawing->indent.size -= --drawing->levels.count ? LEVEL_WIDTH : 0;
            continue;
        }
        const struct graph_node *child =
            &drawing->graph->nodes.items[level->node->first_child + level->next_child++];
        level->left.samples -= child->total.samples;
        level->left.period -= child->total.period;
        bool is_last =
            level->next_child == count && !(style->form == GRAPH_FRACTAL && level->left.samples);
        indent(drawing);
        output_string(drawing->out, OPEN_LEVEL);
        output_char(drawing->out, '\n');
        start_branch(drawing, level, child->total, is_last);
        TRY(label_line(drawing, child));
        output_string(&drawing->indent, is_last ? CLOSED_LEVEL : OPEN_LEVEL);
        TRY(draw_chain(drawing, &child));
        TRY_ALLOC(VEC_PUSH(&drawing->levels, (struct level){child, 0, child->below}));
    }
    return NULL;
}

/* The row itself already says what a graph's first frame would. */
static bool repeats_row(const struct rows *rows, uint32_t row, const struct graph_node *node)
{
    const struct layout *layout = rows->options.layout;
    const struct column *first = layout->columns;
    while (first < layout->columns + layout->count - 1 && column_is_sum(first))
        first++;
    return first->kind == COLUMN_SYMBOL && node->label->function == row_function(rows, row) &&
           !node->label->line;
}

static struct error *draw_tree(struct drawing *drawing, const struct rows *rows, uint32_t row,
                               size_t member)
{
    const struct graph_node *top = drawing->graph->nodes.items;
    if (!top->child_count)
        return NULL;
    const struct graph_node *first = &drawing->graph->nodes.items[top->first_child];
    output_string(&drawing->indent, MARGIN);
    if (top->child_count == 1 && first->total.period == row_weight(rows, row, member)) {
        if (repeats_row(rows, row, first) && graph_node_continues(drawing->graph, first))
            first = &drawing->graph->nodes.items[first->first_child];
        if (first->parent || !repeats_row(rows, row, first)) {
            output_printf(drawing->out, "%s|\n%s---", MARGIN, MARGIN);
            TRY(label_line(drawing, first));
            output_string(&drawing->indent, "   ");
        }
        top = first;
        TRY(draw_chain(drawing, &top));
    }
    TRY(draw_branches(drawing, top));
    if (top->child_count || drawing->indent.size > strlen(MARGIN))
        output_char(drawing->out, '\n');
    return NULL;
}

static struct error *draw_stack(struct drawing *drawing, uint32_t end, u32_vec *path)
{
    const struct graph_node *nodes = drawing->graph->nodes.items;
    const char *separator = drawing->style->separator ? drawing->style->separator : ";";
    bool folded = drawing->style->graph.form == GRAPH_FOLDED;
    path->count = 0;
    for (uint32_t at = end; at; at = nodes[at].parent)
        TRY_ALLOC(VEC_PUSH(path, at));
    output_string(drawing->out, folded ? "" : CLOSED_LEVEL);
    value_text(drawing, graph_node_own(&nodes[end]), drawing->whole);
    output_char(drawing->out, folded ? ' ' : '\n');
    for (size_t i = path->count; i--;) {
        output_string(drawing->out, folded ? "" : FLAT_MARGIN);
        label_text(drawing, &nodes[path->items[i]]);
        output_string(drawing->out, folded && i ? separator : "\n");
    }
    output_string(drawing->out, folded ? "" : "\n");
    return output_spill(drawing->out);
}

static struct error *draw_stacks(struct drawing *drawing)
{
    const struct graph_style *style = &drawing->style->graph;
    AUTO(vec) u32_vec ends = {0};
    AUTO(vec) u32_vec path = {0};
    TRY(graph_list_ends(drawing->graph, share_of_period(drawing->whole, style->threshold), &ends));
    for (size_t i = 0; i < ends.count && (!style->limit || i < style->limit); i++)
        TRY(draw_stack(drawing, ends.items[i], &path));
    return NULL;
}

struct error *graph_text(struct graph *graph, const struct rows *rows, uint32_t row, size_t member,
                         const char *title, const struct report_style *style, struct output *out)
{
    struct graph_options options = graph_options_for(&style->graph, rows, member);
    TRY(graph_build(graph, rows, row, member, &options));
    if (graph->nodes.count == 1)
        return NULL;
    AUTO(drawing)
    struct drawing drawing = {.graph = graph, .style = style, .whole = options.whole, .out = out};
    /* Folded stacks are for other programs to read. */
    if (layout_find(rows->options.layout, COLUMN_AMOUNT) && style->graph.form != GRAPH_FOLDED &&
        !style->separator)
        drawing.unit = event_period_unit(rows_event(rows, member));
    if (title) {
        output_string(out, MARGIN);
        output_printable(out, title);
        output_string(out, ":\n");
    }
    bool lists_stacks = style->graph.form == GRAPH_FLAT || style->graph.form == GRAPH_FOLDED;
    TRY(lists_stacks ? draw_stacks(&drawing) : draw_tree(&drawing, rows, row, member));
    TRY_ALLOC(!drawing.name.failure);
    return NULL;
}
