/* Shared cache lines, as text and as JSON. */
#pragma once

#include "analysis/memory/sharing.h"

#define NO_COST_TEXT "This cost nothing in this run: the threads never ran at the same time."

struct sharing_text_options {
    bool only_totals;
    bool all_lines; /* Even those with a tiny share are listed. */
    bool with_cpus; /* They are listed, rather than counted. */
};

void sharing_print_text(const struct sharing *sharing, const struct sharing_text_options *options,
                        struct output *out);
/* These write the parts of that text for one line. The first two write no newline. */
void sharing_print_heading(const struct sharing *sharing, struct output *out);
void sharing_print_summary(const struct sharing *sharing, size_t index, struct output *out);
void sharing_print_details(const struct sharing *sharing, size_t index, bool with_cpus,
                           struct output *out);

void sharing_print_json(const struct sharing *sharing, struct output *out);

/* One sentence that says how to part the two fields. The text need not be printable. */
void padding_describe(const struct padding *padding, unsigned line_size, struct output *out);
