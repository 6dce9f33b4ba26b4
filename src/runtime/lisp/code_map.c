#include "runtime/lisp/code_map.h"

#include "base/clock.h"
#include "base/sort.h"

/* Code that has left its place is still taken to be there for so long, while samples catch up. */
#define LINGER (200 * NS_PER_MS)
#define RETRY_INTERVAL (100 * NS_PER_MS)

enum { MISSES_MAX = 1 << 16 };

struct cached_code {
    uint64_t start;
    const struct lisp_code *code;
    uint64_t generation, seen_at; /* These say when it was last found in its place. */
};

static bool read_remote(void *context, uint64_t address, void *buffer, size_t size)
{
    return remote_read(context, address, buffer, size);
}

void code_map_init(struct code_map *map, const struct lisp_dialect *dialect, struct remote *memory)
{
    *map = (struct code_map){memory, {dialect, read_remote, memory}};
}

void code_map_cleanup(struct code_map *map)
{
    lisp_heap_cleanup(&map->heap);
    vec_cleanup(&map->cached);
    table_cleanup(&map->misses);
}

static size_t count_up_to(const struct code_map *map, uint64_t address)
{
    return count_at_or_below(map->cached.items, map->cached.count, sizeof *map->cached.items,
                             address);
}

static bool is_still_there(const struct code_map *map, struct cached_code *cached)
{
    struct code_extent extent;
    if (cached->generation == map->memory->generation)
        return true;
    if (!map->heap.dialect->extent_at(&map->heap, cached->start, &extent) ||
        extent.identity != cached->code->extent.identity)
        return false;
    cached->generation = map->memory->generation;
    cached->seen_at = clock_ns(CLOCK_MONOTONIC);
    return true;
}

/* Puts `code` in the place of all that it overlaps. */
static struct error *insert(struct code_map *map, const struct lisp_code *code)
{
    size_t last = count_up_to(map, code->extent.end - 1), first = last;
    while (first && map->cached.items[first - 1].code->extent.end > code->extent.start)
        first--;
    TRY_ALLOC(VEC_RESERVE(&map->cached, map->cached.count + 1));
    struct cached_code *items = map->cached.items;
    memmove(items + first + 1, items + last, (map->cached.count - last) * sizeof *items);
    map->cached.count = map->cached.count + 1 + first - last;
    items[first] = (struct cached_code){code->extent.start, code, map->memory->generation,
                                        clock_ns(CLOCK_MONOTONIC)};
    return NULL;
}

static struct error *search(struct code_map *map, uint64_t pc, const struct lisp_code **out)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC), key = pc / LISP_ALIGNMENT;
    struct code_extent extent;
    if (table_get(&map->misses, key) > now)
        return NULL;
    if (lisp_find_extent(&map->heap, pc, &extent))
        TRY(lisp_describe(&map->heap, &extent, out));
    if (map->misses.count >= MISSES_MAX)
        table_cleanup(&map->misses);
    TRY_ALLOC(*out || table_put(&map->misses, key, now + RETRY_INTERVAL));
    return NULL;
}

struct error *code_map_find(struct code_map *map, uint64_t pc, const struct lisp_code **out)
{
    size_t count = count_up_to(map, pc);
    struct cached_code *known = count ? &map->cached.items[count - 1] : NULL;
    *out = known && pc < known->code->extent.end ? known->code : NULL;
    if (*out && is_still_there(map, known))
        return NULL;
    /* If other code has its place already, a sample from about then may be in either. */
    uint8_t byte = 0;
    if (*out && (clock_ns(CLOCK_MONOTONIC) - known->seen_at < LINGER ||
                 !remote_read(map->memory, pc, &byte, 1))) {
        struct code_extent other;
        *out = lisp_find_extent(&map->heap, pc, &other) ? NULL : *out;
        return NULL;
    }
    *out = NULL;
    TRY(search(map, pc, out));
    return *out ? insert(map, *out) : NULL;
}
