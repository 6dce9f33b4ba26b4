/* The table of `mem report`, laid out as report_text.h would. */
#pragma once

#include "analysis/memory/access_table.h"
#include "view/text/report_style.h"

struct access_style {
    const struct report_style *report; /* only its headings and colour count */
    bool samples;
};

/* A table for each event that has samples. Flushes `out` as it goes. */
struct error *access_table_print(const struct access_table *table, struct access_style style,
                                 struct output *out);
