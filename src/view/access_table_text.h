/* The table of `mem report`, laid out as report_text.h would. */
#pragma once

#include "profile/access_table.h"

struct access_style {
    bool headings, samples;
};

/* A table for each event that has samples. Flushes `out` as it goes. */
struct error *access_table_print(const struct access_table *table, struct access_style style,
                                 struct output *out);
