/*
 * The functions that have been met in one megabyte of code, found by address in two loads. Any
 * thread may search an index while others add to it. Only function_cache.c uses it.
 */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "machine/resolver.h"

#include <pthread.h>
#include <stdatomic.h>

enum { INDEX_BITS = 20, INDEX_SPAN = 1 << INDEX_BITS, INDEX_BLOCK_BITS = 7 };

/* Those of an index never overlap. */
struct known_function {
    uint32_t start, end; /* They are offsets in the megabyte. */
    uint32_t id;
    _Atomic uint16_t next; /* It is 1 + the number of the next in the block where this one ends. */
    bool has_reason;
    const struct location *location;
    struct span valid;
};

struct index_key {
    const struct module *module;
    const struct process *process; /* It is NULL if the code has the same names in all. */
    uint64_t load_address, megabyte;
};

struct function_index {
    struct index_key key;
    _Atomic(struct known_function *) functions;
    char apart_from_what_is_read[CACHE_LINE];
    pthread_mutex_t lock;
    uint32_t count, capacity;
    struct arena arrays; /* It keeps the outgrown ones, which a thread may still be reading. */
    char apart_from_the_lock[CACHE_LINE];
    /* Each is 1 + the number of a block's first function. */
    _Atomic uint16_t first[INDEX_SPAN >> INDEX_BLOCK_BITS];
};

/* Finds or makes the key's index in a set of them. It returns NULL when memory runs out. */
struct function_index *function_index_for(struct set *indexes, const struct index_key *key);
void function_indexes_cleanup(struct set *indexes);

/* Returns the first function in the block of `offset`, or NULL, and the array that it is in. */
static inline const struct known_function *function_index_block(const struct function_index *index,
                                                                uint32_t offset,
                                                                const struct known_function **all)
{
    unsigned first =
        atomic_load_explicit(&index->first[offset >> INDEX_BLOCK_BITS], memory_order_acquire);
    *all = atomic_load_explicit(&index->functions, memory_order_acquire);
    return first ? *all + first - 1 : NULL;
}

/* Goes on from a block's first function to the first that ends above `offset`, or to NULL. */
static inline const struct known_function *function_from(const struct known_function *function,
                                                         const struct known_function *all,
                                                         uint32_t offset)
{
    while (function && offset >= function->end) {
        unsigned next = atomic_load_explicit(&function->next, memory_order_acquire);
        function = next ? all + next - 1 : NULL;
    }
    return function;
}

static inline const struct known_function *function_index_from(const struct function_index *index,
                                                               uint32_t offset)
{
    const struct known_function *all = NULL;
    const struct known_function *first = function_index_block(index, offset, &all);
    return function_from(first, all, offset);
}

/*
 * Adds a function, unless it overlaps another. One with the same bounds but other times is
 * overwritten, which is safe only in an index of one thread. It returns false when memory runs out.
 */
MUST_USE bool function_index_add(struct function_index *index, const struct known_function *added);
