/* A comparison as a table in perf diff's layout, or as JSON. */
#pragma once

#include "analysis/diff/comparison.h"

struct comparison_style {
    const char *separator; /* NULL for aligned columns */
    bool periods, no_headings;
};

struct error *comparison_text(const struct comparison *comparison,
                              const struct comparison_style *style, struct output *out);

/* One JSON object. */
void comparison_json(const struct comparison *comparison, struct output *out);
