/* The pieces of a report that its text and the browser have in common. */
#pragma once

#include "analysis/profile/event_traits.h"
#include "analysis/report/graph.h"

/* A key that is wider than KEY_WIDTH_LIMIT runs over, so that it does not pad every other line. */
enum { PERCENT_WIDTH = 8, NUMBER_WIDTH = 12, AMOUNT_WIDTH = 10, KEY_WIDTH_LIMIT = 120 };

/* These three are right-aligned. They write such as "12.34%", and "1.50 ms" or "3.00 MiB". */
void percent_text(double percent, unsigned width, struct output *out);
void amount_text(uint64_t amount, enum unit unit, unsigned width, struct output *out);
/* This writes a sum of one of the rows' events. With a width of 0, an amount is a bare number. */
void sum_text(const struct rows *rows, uint32_t row, size_t member, const struct column *column,
              unsigned width, struct output *out);

static inline const struct event *rows_event(const struct rows *rows, size_t member)
{
    return rows->profile->events.items[rows->events.items[member]].event;
}

const char *column_title(const struct rows *rows, const struct column *column);

/* These write a key's text, printable and unpadded; the number that may follow it; and both. */
void key_label_text(const struct column *column, const void *key, struct output *out);
void key_number_text(const struct column *column, uint64_t number, struct output *out);
void key_text(const struct rows *rows, uint32_t row, const struct column *column,
              struct output *out);
void graph_label_text(const struct graph_label *label, struct output *out);

/* Writes such as "Samples: 12K of event 'cycles'". */
void samples_title(const struct rows *rows, struct output *out);
struct tally rows_total(const struct rows *rows);

/* Gives each column's width for the first `row_count` rows shown. A sum's is for one event. */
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
