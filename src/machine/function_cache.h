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
    uint32_t id;       /* the location's, here without the cost of reading it */
    bool ends_unnamed; /* it has a reason, and the next address may be in another function */
    uint64_t offset;   /* that the very address has, where the location has its function's */
};

/*
 * As resolve for code, but an address in a function is answered with that function's first. Where
 * the cache does not apply, as outside any mapping, the location is NULL: ask the resolver.
 * `*valid` is narrowed as by resolve_in_span.
 */
struct error *resolve_function(struct function_cache *cache, const struct moment *moment,
                               enum privilege privilege, uint64_t address,
                               struct identified_location *out, struct span *valid);

enum { LOOKUPS_MAX = 64 };

struct lookup {
    struct moment moment;
    uint64_t address;
    enum privilege privilege;
};

/* What resolve_function would answer at once; a NULL location for the rest. */
void functions_look_up(struct function_cache *cache, const struct lookup *lookups, size_t count,
                       struct identified_location *out, struct span *valid);
