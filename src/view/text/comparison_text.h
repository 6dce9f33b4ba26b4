/* A comparison as a table in perf diff's layout, or as JSON. */
#pragma once

#include "analysis/diff/comparison.h"

struct comparison_style {
    const char *separator; /* NULL for aligned columns */
    bool periods, no_headings;
};

struct error *comparison_text(const struct comparison *comparison,
                              const struct comparison_style *style, struct output *out);

/* Writes one JSON document with an entry for each comparison. */
void comparisons_json(const struct comparison *comparisons, size_t count, struct output *out);
