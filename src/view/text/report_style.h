/* How a report is shown. */
#pragma once

#include "analysis/report/graph.h"

enum graph_form { GRAPH_NONE, GRAPH_TREE, GRAPH_FRACTAL, GRAPH_FLAT, GRAPH_FOLDED };
enum graph_value { GRAPH_PERCENT, GRAPH_PERIOD, GRAPH_COUNT };

struct graph_style {
    enum graph_form form;
    enum graph_value value;
    bool callers_first;
    double threshold; /* in percent */
    uint64_t limit;   /* of the branches at each fork, or of a row's stacks; 0 for none */
};

struct report_style {
    struct graph_style graph;
    const char *separator; /* between cells, in place of padding; may be NULL */
    bool no_headings, colour;
    size_t most_rows; /* 0 for all */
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
