/*
 * The resolver's answers at the grain of functions, for reports that need no finer. It learns each
 * function's bounds once for all processes, so it stays small enough for the CPU's cache.
 */
#pragma once

#include "machine/resolver.h"

/* Serves one thread. */
struct function_cache;

struct error *function_cache_new(struct machine *machine, struct function_cache **out);
void function_cache_free(struct function_cache *cache);

struct identified_location {
    const struct location *location;
    uint32_t id; /* the location's, without the cost of reading it */
};

/* As resolve for code, but an address in a function is answered with that function's first. */
struct error *resolve_function(struct function_cache *cache, const struct moment *moment,
                               enum privilege privilege, uint64_t address,
                               struct identified_location *out);
