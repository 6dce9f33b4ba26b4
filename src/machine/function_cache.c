/*
 * A window is the part of a mapping that lies in one megabyte of addresses. It leads to regions: a
 * region is one megabyte of a file, or of one process's own code, with the functions met in it.
 */
#include "machine/function_cache.h"

#include "machine/naming/generated.h"
#include "machine/naming/naming.h"
#include "machine/state.h"

#include <sys/mman.h>

enum {
    REGION_BITS = 20,
    REGION_SIZE = 1 << REGION_BITS,
    BLOCK_BITS = 7,
    WINDOW_BITS = 9,
    REGION_LIMIT = 4096, /* past it, the cache starts again */
};

/* Those of a region never overlap. */
struct known_function {
    uint32_t start, end; /* in the region */
    uint32_t id;
    uint16_t next; /* 1 + the index of the next in the block where this one ends */
    bool has_reason;
    const struct location *location;
    struct span valid;
};

struct region_key {
    const struct module *module;
    const struct process *process; /* NULL if it is the same in all */
    uint64_t load_address, number;
};

struct region {
    struct region_key key;
    VEC(struct known_function) functions;
    uint16_t first[REGION_SIZE >> BLOCK_BITS]; /* 1 + the index of each block's first function */
};

struct window {
    uint64_t space; /* its space_key plus one */
    uint64_t start, size;
    struct span valid;
    uint64_t to_position;      /* added to an address, gives the offset of its location */
    struct region *regions[2]; /* by the parity of their number; made on first use */
};

struct function_cache {
    struct machine *machine;
    uint64_t epoch;
    struct set regions;
    struct window windows[1 << WINDOW_BITS];
};

struct error *function_cache_new(struct machine *machine, struct function_cache **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->machine = machine;
    return NULL;
}

static void forget_all(struct function_cache *cache)
{
    TABLE_EACH (slot, &cache->regions.table) {
        struct region *region = table_slot_pointer(slot);
        vec_cleanup(&region->functions);
        free(region);
    }
    set_cleanup(&cache->regions);
    memset(cache->windows, 0, sizeof cache->windows);
}

void function_cache_free(struct function_cache *cache)
{
    if (cache)
        forget_all(cache);
    free(cache);
}

static bool is_same_region(const void *item, const void *key)
{
    return !memcmp(&((const struct region *)item)->key, key, sizeof(struct region_key));
}

/* NULL when memory runs out. */
static struct region *region_for(struct function_cache *cache, const struct region_key *key)
{
    uint64_t hash =
        hash_pair(hash_pair((uintptr_t)key->module, (uintptr_t)key->process), key->number);
    struct region *region = set_find(&cache->regions, hash, is_same_region, key);
    if (region)
        return region;
    region = calloc(1, sizeof *region);
    if (!region || !set_add(&cache->regions, hash, region)) {
        free(region);
        return NULL;
    }
    region->key = *key;
    return region;
}

/* The first function that ends above `within`, among those of its block; or NULL. */
static inline struct known_function *function_from(const struct region *region, uint32_t within)
{
    for (unsigned next = region->first[within >> BLOCK_BITS]; next;) {
        struct known_function *function = &region->functions.items[next - 1];
        if (within < function->end)
            return function;
        next = function->next;
    }
    return NULL;
}

static bool overlaps_another(const struct region *region, const struct known_function *added)
{
    for (uint32_t at = added->start; at < added->end; at = ALIGN_UP(at + 1, 1U << BLOCK_BITS)) {
        const struct known_function *other = function_from(region, at);
        if (other && other->start < added->end)
            return true;
    }
    return false;
}

static bool remember(struct region *region, struct known_function added)
{
    struct known_function *old = function_from(region, added.start);
    if (old && old->start == added.start && old->end == added.end) {
        added.next = old->next;
        *old = added;
        return true;
    }
    if (region->functions.count >= UINT16_MAX || overlaps_another(region, &added))
        return true;
    if (!VEC_PUSH(&region->functions, added))
        return false;
    struct known_function *functions = region->functions.items;
    uint16_t *link = &region->first[added.start >> BLOCK_BITS];
    while (*link && functions[*link - 1].end <= added.start)
        link = &functions[*link - 1].next;
    for (uint32_t block = added.start >> BLOCK_BITS; block < (added.end - 1) >> BLOCK_BITS;) {
        *link = (uint16_t)region->functions.count;
        link = &region->first[++block];
    }
    VEC_LAST(&region->functions).next = *link;
    *link = (uint16_t)region->functions.count;
    return true;
}

static struct window *window_for(struct function_cache *cache, uint64_t space, uint64_t address)
{
    uint64_t mixed = ((address >> REGION_BITS) + (space << 30)) * 0x9e3779b97f4a7c15ULL;
    return &cache->windows[mixed >> (64 - WINDOW_BITS)];
}

static inline const struct region *region_through(const struct window *window, uint64_t address)
{
    return window->regions[(address + window->to_position) >> REGION_BITS & 1];
}

/* `region` may be NULL. */
static inline const struct known_function *function_at(const struct region *region, uint32_t within,
                                                       uint64_t time)
{
    const struct known_function *function = region ? function_from(region, within) : NULL;
    return function && within >= function->start && span_holds(function->valid, time) ? function
                                                                                      : NULL;
}

/* NULL unless the window leads to a function that holds `address`. */
static inline const struct known_function *look_through(const struct window *window,
                                                        uint64_t address, uint64_t time)
{
    return function_at(region_through(window, address),
                       (address + window->to_position) % REGION_SIZE, time);
}

static inline struct function_answer answer_from(const struct known_function *function,
                                                 uint64_t position)
{
    bool is_last = position % REGION_SIZE + 1 == function->end;
    return (struct function_answer){function->location, function->id,
                                    function->has_reason && is_last, position};
}

static bool window_holds(const struct window *window, uint64_t space, uint64_t address,
                         uint64_t time)
{
    return window->space == space && address - window->start < window->size &&
           span_holds(window->valid, time);
}

static struct window window_onto(const struct mapping *mapping, uint64_t space, uint64_t address,
                                 struct span valid)
{
    uint64_t start = MAX(mapping->start, address - address % REGION_SIZE);
    uint64_t size = MIN(mapping->end - start, REGION_SIZE - start % REGION_SIZE);
    bool has_file = !state_of(mapping->module)->is_anonymous;
    return (struct window){space, start, size, valid,
                           has_file ? mapping->offset - mapping->start : 0};
}

static struct error *find_region(struct function_cache *cache, const struct question *question,
                                 const struct placement *placement, uint64_t position,
                                 struct region **out)
{
    const struct process *process = placement->moment.process;
    bool is_shared = question->privilege == PRIVILEGE_KERNEL;
    if (!is_shared && placement_is_plain_file(placement))
        TRY(generated_has_no_map(cache->machine, process, &is_shared));
    /* A perf map or a jitdump goes by virtual address, so it makes a mapping's answers its own. */
    const struct mapping *mapping = placement->mapping;
    struct region_key key = {mapping->module, is_shared ? NULL : process,
                             is_shared ? 0 : mapping->start - mapping->offset,
                             position >> REGION_BITS};
    TRY_ALLOC(*out = region_for(cache, &key));
    return NULL;
}

static struct error *learn(struct function_cache *cache, const struct question *question,
                           const struct placement *placement, struct window *window,
                           struct function_answer *out, struct span *valid)
{
    uint64_t address = question->address;
    uint64_t position = address + window->to_position;
    uint64_t base = address - position % REGION_SIZE;
    const struct mapping *mapping = placement->mapping;
    struct scope scope = {{mapping->start, mapping->end}, ALL_TIME};
    TRY(naming_function(cache->machine, question, placement, &out->location, &scope));
    span_narrow(valid, scope.times);
    out->id = out->location->id;
    out->ends_unnamed = out->location->reason;
    out->offset = position;
    struct region *region = window->regions[position >> REGION_BITS & 1];
    if (scope.addresses.start > address || scope.addresses.end <= address)
        return NULL;
    struct known_function function = {
        .start = (uint32_t)(address - MIN(address - scope.addresses.start, address - base) - base),
        .end = (uint32_t)MIN(scope.addresses.end - base, REGION_SIZE),
        .id = out->id,
        .has_reason = out->location->reason,
        .location = out->location,
        .valid = scope.times};
    TRY_ALLOC(remember(region, function));
    return NULL;
}

__attribute__((noinline)) static struct error *
refill(struct function_cache *cache, const struct question *question, struct window *window,
       struct function_answer *out, struct span *valid)
{
    uint64_t address = question->address;
    uint64_t space = space_key(&question->moment, question->privilege) + 1;
    struct span placed = ALL_TIME;
    if (cache->regions.table.count >= REGION_LIMIT)
        forget_all(cache);
    struct placement placement = naming_place(cache->machine, question, &placed);
    span_narrow(valid, placed);
    /* A correction may lie inside a mapping, which a window would not show. */
    if (!placement.mapping ||
        (question->privilege == PRIVILEGE_USER && !(placement.mapping->prot & PROT_EXEC)) ||
        placement.moment.process->corrections.count) {
        *out = (struct function_answer){0};
        return NULL;
    }
    if (!window_holds(window, space, address, question->moment.time))
        *window = window_onto(placement.mapping, space, address, placed);
    uint64_t position = address + window->to_position;
    struct region **region = &window->regions[position >> REGION_BITS & 1];
    if (!*region)
        TRY(find_region(cache, question, &placement, position, region));
    const struct known_function *function = look_through(window, address, question->moment.time);
    if (!function)
        return learn(cache, question, &placement, window, out, valid);
    span_narrow(valid, function->valid);
    *out = answer_from(function, position);
    return NULL;
}

static inline void follow_machine(struct function_cache *cache)
{
    if (UNLIKELY(cache->epoch != cache->machine->epoch)) {
        forget_all(cache);
        cache->epoch = cache->machine->epoch;
    }
}

/* Each step is taken for all, while memory fetches what the next one needs. */
void function_cache_probe(struct function_cache *cache, const struct lookup *lookups, size_t count,
                          struct function_answer *out, struct span *valid)
{
    follow_machine(cache);
    struct span times = *valid;
    const struct region *regions[LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++) {
        uint64_t address = lookups[i].address - lookup_follows_call(&lookups[i]);
        uint64_t space = space_key(&lookups[i].moment, lookups[i].privilege) + 1;
        const struct window *window = window_for(cache, space, address);
        bool holds = window_holds(window, space, address, lookups[i].moment.time);
        regions[i] = holds ? region_through(window, address) : NULL;
        out[i].offset = address + window->to_position;
        if (!regions[i])
            continue;
        prefetch(&regions[i]->first[out[i].offset % REGION_SIZE >> BLOCK_BITS]);
        span_narrow(&times, window->valid);
    }
    for (size_t i = 0; i < count; i++) {
        unsigned first =
            regions[i] ? regions[i]->first[out[i].offset % REGION_SIZE >> BLOCK_BITS] : 0;
        if (first)
            prefetch(&regions[i]->functions.items[first - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        const struct known_function *function =
            function_at(regions[i], out[i].offset % REGION_SIZE, lookups[i].moment.time);
        out[i].location = NULL;
        if (!function)
            continue;
        out[i] = answer_from(function, out[i].offset);
        span_narrow(&times, function->valid);
    }
    *valid = times;
}

struct error *function_cache_fill(struct function_cache *cache, const struct moment *moment,
                                  enum privilege privilege, uint64_t address,
                                  struct function_answer *out, struct span *valid)
{
    uint64_t space = space_key(moment, privilege) + 1;
    struct window *window = window_for(cache, space, address);
    const struct known_function *function = window_holds(window, space, address, moment->time)
                                                ? look_through(window, address, moment->time)
                                                : NULL;
    if (UNLIKELY(!function))
        return refill(cache, &(struct question){*moment, privilege, ADDRESS_CODE, address}, window,
                      out, valid);
    span_narrow(valid, window->valid);
    span_narrow(valid, function->valid);
    *out = answer_from(function, address + window->to_position);
    return NULL;
}
