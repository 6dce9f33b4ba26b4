/* Quick gzip compression of what is in memory. */
#pragma once

#include "base/output.h"

/* Appends the contents of the in-memory `plain` to `out`, as one gzip member. */
struct error *gzip_append(struct output *plain, struct output *out);
