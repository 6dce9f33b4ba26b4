/* A row's call graph as text, in perf's four forms. */
#pragma once

#include "view/text/report_style.h"

/* Sets a hot or warm percentage off in colour, if the style has colour. */
void colour_start(const struct report_style *style, double percent, struct output *out);
void colour_end(const struct report_style *style, double percent, struct output *out);

/* `graph` is only working memory. `title`, unless it is NULL, heads a graph that is not empty. */
struct error *graph_text(struct graph *graph, const struct rows *rows, uint32_t row, size_t member,
                         const char *title, const struct report_style *style, struct output *out);
