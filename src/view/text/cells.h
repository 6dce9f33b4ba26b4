/* The pieces of a report that its text and the browser have in common. */
#pragma once

#include "analysis/report/graph.h"

enum { PERCENT_WIDTH = 8, NUMBER_WIDTH = 12 };

/* "12.34%", right-aligned. */
void percent_text(double percent, unsigned width, struct output *out);
/* A sum of one of the rows' events, right-aligned. */
void sum_text(const struct rows *rows, uint32_t row, size_t member, enum column_kind kind,
              unsigned width, struct output *out);
/* A key, printable and with no padding. */
void key_text(const struct rows *rows, uint32_t row, const struct column *column,
              struct output *out);
void graph_label_text(const struct graph_label *label, struct output *out);

/* "Samples: 12K of event 'cycles'" */
void samples_title(const struct rows *rows, struct output *out);
/* "1K" for 1234, as perf shortens it. */
void short_count_text(uint64_t count, struct output *out);
struct tally rows_total(const struct rows *rows);

/* Of each column, for the first `row_count` rows that are shown. A sum's is for one event. */
struct error *measure_columns(const struct rows *rows, size_t row_count,
                              unsigned widths[COLUMNS_MAX]);

/* Pads or cuts what was written since `start`. */
void fit_text(struct output *out, size_t start, size_t width, bool pad);

enum heat { HEAT_COLD, HEAT_WARM, HEAT_HOT };

static inline enum heat heat_of(double percent)
{
    static const double WARM_PERCENT = 0.5;
    static const double HOT_PERCENT = 5;
    return percent >= HOT_PERCENT ? HEAT_HOT : percent >= WARM_PERCENT ? HEAT_WARM : HEAT_COLD;
}
