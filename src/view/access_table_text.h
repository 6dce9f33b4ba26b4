/* The table of `mem report`, laid out as report_text.h would. */
#pragma once

#include "profile/access_table.h"

/* A table for each event that has samples. Flushes `out` as it goes. */
struct error *access_table_print(const struct access_table *table, bool with_headings,
                                 struct output *out);
