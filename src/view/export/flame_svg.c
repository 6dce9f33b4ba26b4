/* A flame graph as a picture with no script. Each box has a tooltip. */
#include "analysis/diff/comparison.h"
#include "analysis/heap/heap_events.h"
#include "analysis/report/rows.h"
#include "view/page/flame.h"
#include "view/text/text_width.h"

#include <inttypes.h>
#include <math.h>

/* In pixels. */
enum { WIDTH = 1200, MARGIN = 10, HEADING = 40, ROW = 18, BASELINE = 13, PADDING = 4 };
enum { GRAPH_WIDTH = WIDTH - 2 * MARGIN, LEAST_COLUMNS = 4 };
static const double COLUMN_WIDTH = 6.7; /* of the monospaced font */
static const double LEAST_WIDTH = 0.5;

static const char *const KIND_COLOURS[] = {
    [FRAME_USER] = "#f8b878",    [FRAME_KERNEL] = "#8fbcee",  [FRAME_GENERATED] = "#97d39b",
    [FRAME_INLINED] = "#f7e3a1", [FRAME_UNNAMED] = "#f09aa3", [FRAME_CUT] = "#c9b8a8",
};
static const char PLAIN_COLOUR[] = "#e3e2de";
/* For a share that changed by up to a third of itself, up to two thirds, and more. */
static const char *const GREW_COLOURS[] = {"#ecbdb7", "#ee958c", "#f0675c"};
static const char *const SHRANK_COLOURS[] = {"#bacde6", "#8db6ea", "#5b9df0"};

/* Where a node is drawn. Lengths are periods. */
struct place {
    uint64_t left, used; /* `used` by its callees so far */
    uint32_t depth;
    struct tally narrow, narrow_before; /* of the callees that are not drawn */
};

struct drawing {
    const struct flame *flame;
    const struct paths *paths;
    tally_vec totals, totals_before;
    u32_vec shown; /* nodes, by caller and then name */
    VEC(struct place) places;
    struct table place_of_node;
    uint32_t height;
    struct output text, *out;
};

static void drawing_cleanup(struct drawing *drawing)
{
    vec_cleanup(&drawing->totals);
    vec_cleanup(&drawing->totals_before);
    vec_cleanup(&drawing->shown);
    vec_cleanup(&drawing->places);
    table_cleanup(&drawing->place_of_node);
    output_cleanup(&drawing->text);
}

static double pixels(const struct drawing *drawing, uint64_t period)
{
    return (double)period / (double)MAX(drawing->totals.items[0].period, 1) * GRAPH_WIDTH;
}

static struct place *place_of(const struct drawing *drawing, uint32_t node)
{
    return &drawing->places.items[table_get(&drawing->place_of_node, node)];
}

static bool is_shown(const struct drawing *drawing, uint32_t node)
{
    return !node || pixels(drawing, drawing->totals.items[node].period) >= LEAST_WIDTH;
}

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct paths *paths = context;
    const struct stack_node *a = &paths->nodes.items[*(const uint32_t *)left];
    const struct stack_node *b = &paths->nodes.items[*(const uint32_t *)right];
    if (a->caller != b->caller)
        return COMPARE(a->caller, b->caller);
    int order =
        strcmp(paths->frames.all.items[a->site].name, paths->frames.all.items[b->site].name);
    return order ? order : COMPARE(a->site, b->site);
}

static struct error *lay_out(struct drawing *drawing)
{
    const struct stack_table *nodes = &drawing->paths->nodes;
    for (uint32_t node = 1; node < nodes->count; node++)
        TRY_ALLOC(!is_shown(drawing, node) || VEC_PUSH(&drawing->shown, node));
    if (drawing->shown.count)
        qsort_r(drawing->shown.items, drawing->shown.count, sizeof *drawing->shown.items,
                compare_nodes, (void *)drawing->paths);
    TRY_ALLOC(VEC_RESIZE(&drawing->places, drawing->shown.count + 1));
    uint32_t deepest = 0;
    for (size_t i = 0; i < drawing->shown.count; i++) {
        uint32_t node = drawing->shown.items[i];
        struct place *caller = place_of(drawing, nodes->items[node].caller);
        drawing->places.items[i + 1] =
            (struct place){.left = caller->left + caller->used, .depth = caller->depth + 1};
        caller->used += drawing->totals.items[node].period;
        deepest = MAX(deepest, caller->depth + 1);
        TRY_ALLOC(table_put(&drawing->place_of_node, node, i + 1));
    }
    for (uint32_t node = 1; node < nodes->count; node++) {
        if (is_shown(drawing, node) || !is_shown(drawing, nodes->items[node].caller))
            continue;
        struct place *caller = place_of(drawing, nodes->items[node].caller);
        tally_add(&caller->narrow, drawing->totals.items[node]);
        tally_add(&caller->narrow_before, drawing->totals_before.items[node]);
    }
    drawing->height = HEADING + (deepest + 2) * ROW + MARGIN;
    return NULL;
}

struct box {
    const struct named_frame *frame;
    struct tally tally, before;
    uint64_t left;
    uint32_t depth;
};

static struct change change_of(const struct drawing *drawing, const struct box *box)
{
    return (struct change){{box->before, drawing->totals_before.items[0]},
                           {box->tally, drawing->totals.items[0]}};
}

static const char *colour_of(const struct drawing *drawing, const struct box *box)
{
    if (!drawing->flame->is_comparison)
        return box->frame->function ? KIND_COLOURS[box->frame->function->kind] : PLAIN_COLOUR;
    struct change change = change_of(drawing, box);
    if (change_is_noise(change))
        return PLAIN_COLOUR;
    double strength = fabs(change_points(change)) /
                      fmax(share_percent(change.before), share_percent(change.after));
    size_t shades = COUNT_OF(GREW_COLOURS);
    size_t shade = MIN((size_t)(strength * (double)shades), shades - 1);
    return (change_points(change) > 0 ? GREW_COLOURS : SHRANK_COLOURS)[shade];
}

/* Neighbours are easier to tell apart in slightly different shades. */
static double opacity_of(const struct box *box)
{
    static const double OPACITIES[] = {1, 0.93, 0.86, 0.79};
    return OPACITIES[hash_bytes(box->frame->name, strlen(box->frame->name)) % COUNT_OF(OPACITIES)];
}

/* Returns the name less its outermost namespace or class, or NULL if it has none. */
static const char *without_qualifier(const char *name)
{
    int depth = 0;
    for (const char *at = name; *at; at++) {
        depth += (*at == '<' || *at == '(') - (*at == '>' || *at == ')');
        if (!depth && at[0] == ':' && at[1] == ':')
            return at + 2;
    }
    return NULL;
}

static struct error *draw_label(struct drawing *drawing, const char *name, double x, uint32_t y,
                                double width)
{
    static const char ELLIPSIS[] = "..";
    size_t columns = (size_t)(fmax(width - 2 * PADDING, 0) / COLUMN_WIDTH);
    if (columns < LEAST_COLUMNS)
        return NULL;
    struct output *text = &drawing->text;
    text->size = 0;
    for (const char *rest;
         text_width(name, strlen(name)) + text->size > columns && (rest = without_qualifier(name));
         name = rest)
        output_string(text, text->size ? "" : ELLIPSIS);
    output_printable(text, name);
    TRY_ALLOC(output_text(text));
    if (text_width(text->data, text->size) > columns) {
        columns -= strlen(ELLIPSIS);
        text->size = text_fit(text->data, text->size, &columns);
        output_string(text, ELLIPSIS);
    }
    TRY_ALLOC(output_text(text));
    output_printf(drawing->out, "<text x=\"%.1f\" y=\"%u\">", x + PADDING, y + BASELINE);
    output_xml_text(drawing->out, text->data);
    output_string(drawing->out, "</text>");
    return NULL;
}

/* `drawing->text` has the frame's explanation. */
static struct error *draw_box(struct drawing *drawing, const struct box *box)
{
    struct output *out = drawing->out;
    struct change change = change_of(drawing, box);
    output_string(out, "<g><title>");
    output_xml_text(out, box->frame->name);
    bool counts_bytes =
        event_counts_bytes(drawing->paths->profile->events.items[drawing->flame->event].event);
    output_printf(out, " (%" PRIu64 " %s, %.2f%%",
                  counts_bytes ? box->tally.period : box->tally.samples,
                  counts_bytes ? "bytes" : "samples", share_percent(change.after));
    if (drawing->flame->is_comparison)
        output_printf(out, "; %+.2f%%%s", change_points(change),
                      change_is_noise(change) ? ", within sampling noise" : "");
    output_string(out, drawing->text.size ? ")\n" : ")");
    TRY_ALLOC(output_text(&drawing->text));
    output_xml_text(out, drawing->text.data);
    double x = MARGIN + pixels(drawing, box->left);
    double width = pixels(drawing, box->tally.period);
    uint32_t y = drawing->height - MARGIN - (box->depth + 1) * ROW;
    output_printf(out,
                  "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" rx=\"2\" "
                  "fill=\"%s\" opacity=\"%.2f\"/>",
                  x, y, width > 2 ? width - 1 : width, ROW - 1, colour_of(drawing, box),
                  opacity_of(box));
    TRY(draw_label(drawing, box->frame->name, x, y, width));
    output_string(out, "</g>\n");
    drawing->text.size = 0;
    return NULL;
}

static struct error *draw_node(struct drawing *drawing, uint32_t node)
{
    static const struct named_frame ALL = {"all", ""};
    static const struct named_frame OTHER = {"[other]", ""};
    const struct place *place = place_of(drawing, node);
    uint32_t frame = drawing->paths->nodes.items[node].site;
    if (node)
        flame_explain_frame(drawing->paths, frame, &drawing->text);
    TRY(draw_box(drawing,
                 &(struct box){node ? &drawing->paths->frames.all.items[frame] : &ALL,
                               drawing->totals.items[node], drawing->totals_before.items[node],
                               place->left, place->depth}));
    if (pixels(drawing, place->narrow.period) < LEAST_WIDTH)
        return NULL;
    output_string(&drawing->text, "Frames too narrow to draw.");
    return draw_box(drawing, &(struct box){&OTHER, place->narrow, place->narrow_before,
                                           place->left + place->used, place->depth + 1});
}

static void draw_heading(const struct drawing *drawing)
{
    struct output *out = drawing->out;
    output_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11\" "
                  "fill=\"#1f1a14\">\n<style>@media (prefers-color-scheme: dark) { "
                  "#page { fill: #1b1e23 } #heading { fill: #e4e6ea } }</style>\n"
                  "<rect id=\"page\" width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text id=\"heading\" x=\"%d\" y=\"%d\" font-family=\"sans-serif\" "
                  "font-size=\"15\">",
                  WIDTH, drawing->height, WIDTH, drawing->height, MARGIN, MARGIN + BASELINE);
    output_xml_text(out, drawing->flame->title);
    output_printf(out, ": %" PRIu64 " samples of ", drawing->totals.items[0].samples);
    output_xml_text(out, drawing->paths->profile->events.items[drawing->flame->event].event->name);
    if (drawing->flame->is_comparison)
        output_string(out, ". Red grew, blue shrank, and grey is within sampling noise.");
    output_string(out, "</text>\n");
}

struct error *flame_svg(const struct flame *flame, struct output *out)
{
    AUTO(drawing) struct drawing drawing = {.flame = flame, .paths = flame->paths, .out = out};
    TRY(paths_sum(flame->paths, flame->event, flame->is_comparison ? 1 : ALL_RECORDINGS,
                  &drawing.totals));
    TRY(paths_sum(flame->paths, flame->event, 0, &drawing.totals_before));
    paths_add_callees(flame->paths, &drawing.totals);
    paths_add_callees(flame->paths, &drawing.totals_before);
    TRY(lay_out(&drawing));
    draw_heading(&drawing);
    TRY(draw_node(&drawing, 0));
    VEC_EACH (node, &drawing.shown)
        TRY(draw_node(&drawing, *node));
    output_string(out, "</svg>\n");
    return NULL;
}
