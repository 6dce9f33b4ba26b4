/* Times as people read them. */
#pragma once

#include "base/output.h"

/* Writes "1.25 s", "310 ms", "4.20 us" or "0", right-aligned in `width` columns. */
void duration_text(uint64_t ns, unsigned width, struct output *out);
/* Writes "12.345" for 12,345,000 ns, rounded and right-aligned. */
void milliseconds_text(uint64_t ns, unsigned width, struct output *out);
/* Writes seconds with six decimals, cut as perf cuts them and right-aligned. */
void timestamp_text(uint64_t ns, unsigned width, struct output *out);
