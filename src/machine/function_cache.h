/*
 * The resolver's cache of whole functions. It learns each function's bounds once for all processes,
 * so it stays small enough for the CPU's cache. Only resolver.c uses it.
 */
#pragma once

#include "machine/resolver.h"

struct function_cache;

struct error *function_cache_new(struct machine *machine, struct function_cache **out);
void function_cache_free(struct function_cache *cache);

struct function_answer {
    const struct location *location; /* It is the function's first address, or NULL on a miss. */
    uint32_t id;
    bool ends_unnamed; /* It has a reason, and the next address may be in another function. */
    uint64_t offset;   /* This is the offset of the address that was asked about. */
};

/* Returns true if the function is that of the byte before the address. */
static inline bool lookup_follows_call(const struct lookup *lookup)
{
    return lookup->kind == ADDRESS_RETURN && lookup->privilege == PRIVILEGE_USER;
}

/*
 * Gives the answers that the cache holds beyond doubt, and NULL locations for the rest, whose
 * number it returns. Unless `valid` is NULL, it is narrowed to the times at which the answers hold.
 */
size_t function_cache_probe(struct function_cache *cache, const struct lookup *lookups,
                            size_t count, struct resolved *out, struct span *valid);

/* Handles a miss of the last probe. It misses too where the cache does not apply. */
struct error *function_cache_fill(struct function_cache *cache, const struct moment *moment,
                                  enum privilege privilege, uint64_t address,
                                  struct function_answer *out, struct span *valid);
