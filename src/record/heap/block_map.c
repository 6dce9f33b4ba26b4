/*
 * Blocks come and go millions of times a second, and are looked up some thousand times. So a small
 * block costs one entry of a hash table, and a search tries each start that could reach an address.
 */
#include "record/heap/block_map.h"

#include "base/sort.h"
#include "machine/data/heap_history.h"

enum { SMALL_BLOCK_MAX = 512, BLOCK_ALIGNMENT = 8 };

static uint64_t granule_of(const struct live_block *block)
{
    return heap_granule_key(heap_size_class(block->size), block->start, 0);
}

static struct error *remove_block(struct block_map *map, uint64_t number,
                                  const struct release_listener *listener)
{
    struct live_block block = map->blocks.items[number - 1];
    table_remove(&map->by_start, block.start);
    if (block.size > SMALL_BLOCK_MAX && table_get(&map->by_granule, granule_of(&block)) == number)
        table_remove(&map->by_granule, granule_of(&block));
    map->blocks.items[number - 1] = (struct live_block){.value = map->first_free};
    map->first_free = number;
    /* cppcheck-suppress returnDanglingLifetime */
    return listener->released(listener->context, &block, block.value);
}

struct error *block_map_free(struct block_map *map, uint64_t start, uint64_t started,
                             const struct release_listener *listener)
{
    uint64_t number = table_get(&map->by_start, start);
    return number && map->blocks.items[number - 1].allocated <= started
               ? remove_block(map, number, listener)
               : NULL;
}

static struct error *insert_block(struct block_map *map, struct live_block block)
{
    if (!map->first_free) {
        TRY_ALLOC(VEC_PUSH(&map->blocks, (struct live_block){0}));
        map->first_free = map->blocks.count;
    }
    uint64_t number = map->first_free;
    map->first_free = map->blocks.items[number - 1].value;
    map->blocks.items[number - 1] = block;
    TRY_ALLOC(table_put(&map->by_start, block.start, number));
    if (block.size <= SMALL_BLOCK_MAX)
        return NULL;
    map->size_classes |= UINT64_C(1) << heap_size_class(block.size);
    TRY_ALLOC(table_put(&map->by_granule, granule_of(&block), number));
    return NULL;
}

struct error *block_map_add(struct block_map *map, struct live_block block,
                            const struct release_listener *listener)
{
    TRY(block_map_free(map, block.start, UINT64_MAX, listener));
    return block.start ? insert_block(map, block) : NULL;
}

static size_t mappings_from_or_below(const struct block_map *map, uint64_t address)
{
    return count_at_or_below(map->mappings.items, map->mappings.count, sizeof(struct live_block),
                             address);
}

static struct error *insert_mapping(struct block_map *map, struct live_block mapping)
{
    if (!mapping.size)
        return NULL;
    size_t at = mappings_from_or_below(map, mapping.start);
    TRY_ALLOC(VEC_PUSH(&map->mappings, mapping));
    struct live_block *slot = &map->mappings.items[at];
    memmove(slot + 1, slot, (map->mappings.count - 1 - at) * sizeof *slot);
    *slot = mapping;
    return NULL;
}

static struct live_block part_of(const struct live_block *whole, uint64_t start, uint64_t end,
                                 const struct release_listener *listener)
{
    uint64_t size = end > start ? end - start : 0;
    uint64_t share = (uint64_t)((unsigned __int128)whole->value * size / whole->size);
    return (struct live_block){start, size, false, whole->allocated,
                               listener->divides_value ? share : whole->value};
}

struct error *block_map_unmap(struct block_map *map, uint64_t start, uint64_t size,
                              uint64_t started, const struct release_listener *listener)
{
    uint64_t end = start + size;
    /* It goes downwards, so the parts that it puts back are not met again. */
    for (size_t i = end > start ? mappings_from_or_below(map, end - 1) : 0; i-- > 0;) {
        struct live_block *slot = &map->mappings.items[i], whole = *slot;
        if (whole.start + whole.size <= start)
            break;
        if (whole.allocated > started)
            continue;
        memmove(slot, slot + 1, (--map->mappings.count - i) * sizeof *slot);
        struct live_block below = part_of(&whole, whole.start, start, listener);
        struct live_block above = part_of(&whole, end, whole.start + whole.size, listener);
        TRY(insert_mapping(map, below));
        TRY(insert_mapping(map, above));
        /* cppcheck-suppress returnDanglingLifetime */
        TRY(listener->released(listener->context, &whole, whole.value - below.value - above.value));
    }
    return NULL;
}

struct error *block_map_add_mapping(struct block_map *map, struct live_block mapping,
                                    const struct release_listener *listener)
{
    if (mapping.start + mapping.size < mapping.start)
        return NULL;
    TRY(block_map_unmap(map, mapping.start, mapping.size, UINT64_MAX, listener));
    return insert_mapping(map, mapping);
}

struct error *block_map_release_all(struct block_map *map, const struct release_listener *listener)
{
    AUTO(block_map) struct block_map old = *map;
    *map = (struct block_map){0};
    VEC_EACH (block, &old.blocks)
        if (block->start)
            TRY(listener->released(listener->context, block, block->value));
    VEC_EACH (mapping, &old.mappings)
        TRY(listener->released(listener->context, mapping, mapping->value));
    return NULL;
}

static struct live_block *if_holding(struct live_block *blocks, uint64_t number, uint64_t address)
{
    return number && address - blocks[number - 1].start < blocks[number - 1].size
               ? &blocks[number - 1]
               : NULL;
}

struct live_block *block_map_find(const struct block_map *map, uint64_t address)
{
    uint64_t aligned = address - address % BLOCK_ALIGNMENT, number = 0;
    for (uint64_t back = 0; !number && back < SMALL_BLOCK_MAX; back += BLOCK_ALIGNMENT)
        number = table_get(&map->by_start, aligned - back);
    struct live_block *found = if_holding(map->blocks.items, number, address);
    for (uint64_t rest = number ? 0 : map->size_classes; rest && !found; rest &= rest - 1)
        for (unsigned back = 0; back < HEAP_GRANULES_TO_SEARCH && !found; back++) {
            uint64_t key = heap_granule_key((unsigned)__builtin_ctzll(rest), address, back);
            found = if_holding(map->blocks.items, table_get(&map->by_granule, key), address);
        }
    return found ?: if_holding(map->mappings.items, mappings_from_or_below(map, address), address);
}

struct error *block_map_inherit(struct block_map *child, const struct block_map *parent,
                                uint64_t time)
{
    TRY_ALLOC(table_reserve(&child->by_start, parent->by_start.count));
    VEC_EACH (block, &parent->blocks)
        if (block->start)
            TRY(insert_block(
                child, (struct live_block){block->start, block->size, false, time, block->value}));
    VEC_EACH (block, &parent->mappings)
        TRY(insert_mapping(
            child, (struct live_block){block->start, block->size, false, time, block->value}));
    return NULL;
}

void block_map_cleanup(struct block_map *map)
{
    vec_cleanup(&map->blocks);
    vec_cleanup(&map->mappings);
    table_cleanup(&map->by_start);
    table_cleanup(&map->by_granule);
}
