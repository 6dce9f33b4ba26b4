/* Writes a report as JSON: a start, a table for each event, and an end. docs/reports.md has the
 * keys. */
#pragma once

#include "base/json.h"
#include "view/text/report_style.h"

void report_json_start(const struct profile *profile, struct json *json);
struct error *report_json_event(const struct rows *rows, const struct report_style *style,
                                struct json *json);
void report_json_end(struct json *json);
