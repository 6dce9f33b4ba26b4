/* Shares out among workers the search for many locations' sources. */
#pragma once

#include "base/vec.h"
#include "machine/location.h"

typedef VEC(const struct location *) location_vec;
typedef struct error *source_finder(void *context, size_t index);

/* Calls `find` once with the index of each location that is not NULL, and may have a source. */
struct error *source_search_run(const location_vec *locations, unsigned workers,
                                source_finder *find, void *context);
