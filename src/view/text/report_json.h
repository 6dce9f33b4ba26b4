/* A report as JSON, for scripts. docs/reports.md lists the keys. */
#pragma once

#include "view/text/report_style.h"

void report_json_start(const struct profile *profile, struct output *out);
/* The rows of one event. Call graphs are included if the rows have them. */
struct error *report_json_event(const struct rows *rows, const struct report_style *style,
                                bool is_first, struct output *out);
void report_json_end(struct output *out);
