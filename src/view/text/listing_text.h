/* The text of an annotated function, a row at a time so that a browser can show it too. */
#pragma once

#include "analysis/annotate/listing.h"
#include "base/output.h"

enum listing_figure { FIGURE_PERCENT, FIGURE_SAMPLES, FIGURE_PERIOD };

/* Zeroed is the default. */
struct listing_style {
    enum listing_figure figure;
    bool percent_of_all;  /* Shares are of the event's total, not of the function's. */
    bool percent_of_hits; /* Shares are of samples, not of periods. */
    bool no_source, raw_bytes, line_numbers, full_paths, color;
    bool offsets; /* Offsets from the function's start take the place of addresses. */
};

struct listing_view {
    const struct profile *profile;
    const struct listing *listing;
    struct listing_style style;
};

/* Returns the share of the first event, from 0 to 100. */
double listing_percent(const struct listing_view *view, const struct tally *tallies);

/* Whether a row of source stands before this instruction. */
bool listing_starts_line(const struct listing_view *view, size_t instruction);
/* These two write one printable row, without a newline. */
void listing_print_source_row(struct output *out, const struct listing_view *view,
                              size_t instruction);
void listing_print_instruction_row(struct output *out, const struct listing_view *view,
                                   size_t instruction);

/* The summary of the hottest lines, a heading, and every row. */
void listing_print(struct output *out, const struct listing_view *view);
