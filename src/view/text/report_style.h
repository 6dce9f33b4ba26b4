/* How a report is shown. */
#pragma once

#include "analysis/report/graph.h"

enum graph_form { GRAPH_NONE, GRAPH_TREE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED };
enum graph_value { GRAPH_PERCENT, GRAPH_PERIOD, GRAPH_COUNT };

struct graph_style {
    enum graph_form form;
    enum graph_value value;
    bool callers_first;
    double threshold; /* It is in percent. */
    uint64_t limit;   /* If set, it limits the branches at each fork, or a row's stacks. */
};

struct report_style {
    struct graph_style graph;
    const char *separator; /* If set, it goes between cells in place of padding. */
    bool no_headings, colour;
    size_t most_rows; /* With 0, all rows are shown. */
};

static inline struct graph_options graph_options_for(const struct graph_style *style,
                                                     const struct rows *rows, size_t member)
{
    return (struct graph_options){.callers_first = style->callers_first,
                                  .relative = style->form == GRAPH_FRACTAL,
                                  .threshold = style->threshold,
                                  .whole = rows->totals.items[member].period};
}

static inline size_t rows_to_show(const struct rows *rows, const struct report_style *style)
{
    return style->most_rows ? MIN(style->most_rows, rows->shown.count) : rows->shown.count;
}
