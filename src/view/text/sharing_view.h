/* Shared cache lines, as text and as JSON. */
#pragma once

#include "analysis/memory/sharing.h"

#define NO_COST_TEXT "This cost nothing in this run: the threads never ran at the same time."

struct sharing_text_options {
    bool only_totals;
    bool all_lines; /* even those with a tiny share */
    bool with_cpus; /* list them, rather than count them */
};

void sharing_print_text(const struct sharing *sharing, const struct sharing_text_options *options,
                        struct output *out);
void sharing_print_json(const struct sharing *sharing, struct output *out);

/* One sentence that says how to part the two fields. The text need not be printable. */
void padding_describe(const struct padding *padding, unsigned line_size, struct output *out);
