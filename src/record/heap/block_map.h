/* The live blocks of one process. Its memory follows their number. A zeroed map is empty. */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

struct live_block {
    uint64_t start;
    uint64_t size : 63;
    uint64_t is_written : 1; /* The recording has been told of it. */
    uint64_t allocated;
    uint64_t value; /* This is its site, or the bytes that its sample stands for. */
};

struct block_map {
    VEC(struct live_block) blocks; /* A free slot has no start, and its value is the next one. */
    uint64_t first_free;           /* Like the values of the tables, this is an index plus 1. */
    struct table by_start;
    struct table by_granule; /* It holds only large blocks. */
    uint64_t size_classes;
    VEC(struct live_block) mappings; /* They are sorted. Blocks may lie inside them. */
};

/* Hears of each block or part of a mapping that leaves a map. */
struct release_listener {
    struct error *(*released)(void *context, const struct live_block *whole, uint64_t value);
    void *context;
    bool divides_value; /* The parts of a mapping share its value, rather than each having it. */
};

/* These two release whatever the new block replaces. */
struct error *block_map_add(struct block_map *map, struct live_block block,
                            const struct release_listener *listener);
struct error *block_map_add_mapping(struct block_map *map, struct live_block mapping,
                                    const struct release_listener *listener);
/* These two spare what was allocated after `started`. */
struct error *block_map_free(struct block_map *map, uint64_t start, uint64_t started,
                             const struct release_listener *listener);
struct error *block_map_unmap(struct block_map *map, uint64_t start, uint64_t size,
                              uint64_t started, const struct release_listener *listener);
struct error *block_map_release_all(struct block_map *map, const struct release_listener *listener);

/* Returns the block, or else the mapping, that holds the address, or NULL. */
struct live_block *block_map_find(const struct block_map *map, uint64_t address);

/* Gives an empty map what a fork's child inherits at `time`. */
struct error *block_map_inherit(struct block_map *child, const struct block_map *parent,
                                uint64_t time);
void block_map_cleanup(struct block_map *map);
