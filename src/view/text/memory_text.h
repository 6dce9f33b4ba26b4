/* The comment lines that head a report of memory accesses, and the accesses one by one. */
#pragma once

#include "analysis/memory/memory_summary.h"

/* Says that addresses are inferred, and for what share. Nothing if no sample was a timer's. */
void coverage_print(const struct coverage *coverage, struct output *out);
void memory_summary_print(const struct memory_summary *summary, struct output *out);

/* For `mem report -D`: the heading, and a line for each sample that has an address. */
void access_heading_print(struct output *out);
struct error *access_print(const struct hit *hit, const char *separator, struct output *out);
