/*
 * A window is the part of a mapping that lies in one megabyte of addresses. It leads to the indexes
 * of the functions there. Those of a file or of the kernel are shared by all threads, so that each
 * function is named once. Those of a process's own code hold for limited times, and are private.
 */
#include "machine/function_cache.h"

#include "machine/function_index.h"
#include "machine/naming/generated.h"
#include "machine/naming/naming.h"
#include "machine/state.h"

#include <sys/mman.h>

enum {
    WINDOW_BITS = 9,
    WIDE_MAPPING_MIN = 2 * INDEX_SPAN,
    WIDE_MAPPING_MAX = 128 * INDEX_SPAN,
    WIDE_SPACES = 64,
    PRIVATE_INDEX_LIMIT = 4096, /* Past it, the cache starts again. */
};

struct window {
    uint64_t space; /* its space_key plus one */
    uint64_t start, size;
    struct span valid;
    uint64_t to_position;              /* added to an address, gives the offset of its location */
    struct function_index *indexes[2]; /* by the parity of their number; made on first use */
};

struct function_cache {
    struct machine *machine;
    uint64_t epoch;
    struct set indexes;
    struct table shared_indexes; /* It saves taking the machine's lock to find one again. */
    uint64_t spaces_opened_wide[WIDE_SPACES];
    struct window windows[1 << WINDOW_BITS];
    struct function_index empty; /* It saves the probe two branches. */
};

struct error *function_cache_new(struct machine *machine, struct function_cache **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->machine = machine;
    return NULL;
}

static void forget_all(struct function_cache *cache)
{
    function_indexes_cleanup(&cache->indexes);
    table_cleanup(&cache->shared_indexes);
    memset(cache->spaces_opened_wide, 0, sizeof cache->spaces_opened_wide);
    memset(cache->windows, 0, sizeof cache->windows);
}

void function_cache_free(struct function_cache *cache)
{
    if (cache)
        forget_all(cache);
    free(cache);
}

static struct window *window_for(struct function_cache *cache, uint64_t space, uint64_t address)
{
    uint64_t mixed = ((address >> INDEX_BITS) + (space << 30)) * 0x9e3779b97f4a7c15ULL;
    return &cache->windows[mixed >> (64 - WINDOW_BITS)];
}

static inline const struct function_index *index_through(const struct window *window,
                                                         uint64_t address)
{
    return window->indexes[(address + window->to_position) >> INDEX_BITS & 1];
}

/* `function` may be NULL, or else ends above `offset`. */
static inline bool function_holds(const struct known_function *function, uint32_t offset,
                                  uint64_t time)
{
    return function && offset >= function->start && span_holds(function->valid, time);
}

/* NULL unless the window leads to a function that holds `address`. */
static inline const struct known_function *look_through(const struct window *window,
                                                        uint64_t address, uint64_t time)
{
    const struct function_index *index = index_through(window, address);
    uint32_t offset = (address + window->to_position) % INDEX_SPAN;
    const struct known_function *function = index ? function_index_from(index, offset) : NULL;
    return function_holds(function, offset, time) ? function : NULL;
}

static inline struct function_answer answer_from(const struct known_function *function,
                                                 uint64_t position)
{
    bool is_last = position % INDEX_SPAN + 1 == function->end;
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
    uint64_t start = MAX(mapping->start, address - address % INDEX_SPAN);
    uint64_t size = MIN(mapping->end - start, INDEX_SPAN - start % INDEX_SPAN);
    bool has_file = !state_of(mapping->module)->is_anonymous;
    return (struct window){space, start, size, valid,
                           has_file ? mapping->offset - mapping->start : 0};
}

static uint64_t shared_key(const struct module *module, uint64_t position)
{
    return hash_pair((uintptr_t)module, position >> INDEX_BITS);
}

static struct function_index *known_shared_index(const struct function_cache *cache,
                                                 const struct module *module, uint64_t position)
{
    struct function_index *index =
        table_get_pointer(&cache->shared_indexes, shared_key(module, position));
    return index && index->key.module == module && index->key.megabyte == position >> INDEX_BITS
               ? index
               : NULL;
}

/* A build runs one large program many times, and each run would miss in every megabyte of it. */
static void open_wide(struct function_cache *cache, const struct mapping *mapping,
                      const struct window *first)
{
    uint64_t size = mapping->end - mapping->start;
    uint64_t *opened = &cache->spaces_opened_wide[hash_u64(first->space) % WIDE_SPACES];
    if (size < WIDE_MAPPING_MIN || size > WIDE_MAPPING_MAX || *opened == first->space)
        return;
    *opened = first->space;
    for (uint64_t done = 0; done < size;) {
        struct window window =
            window_onto(mapping, first->space, mapping->start + done, first->valid);
        done += window.size;
        uint64_t ends[] = {window.start + window.to_position,
                           window.start + window.to_position + window.size - 1};
        for (size_t i = 0; i < COUNT_OF(ends); i++)
            window.indexes[ends[i] >> INDEX_BITS & 1] =
                known_shared_index(cache, mapping->module, ends[i]);
        struct window *slot = window_for(cache, window.space, window.start);
        if (slot != first && (window.indexes[0] || window.indexes[1]))
            *slot = window;
    }
}

static struct error *find_index(struct function_cache *cache, const struct question *question,
                                const struct placement *placement, uint64_t position,
                                struct function_index **out)
{
    const struct process *process = placement->moment.process;
    bool is_shared = question->privilege == PRIVILEGE_KERNEL;
    if (!is_shared && placement_is_plain_file(placement))
        TRY(generated_has_no_map(cache->machine, process, &is_shared));
    /* A perf map or a jitdump goes by virtual address, so it makes a mapping's answers its own. */
    const struct mapping *mapping = placement->mapping;
    struct index_key key = {mapping->module, is_shared ? NULL : process,
                            is_shared ? 0 : mapping->start - mapping->offset,
                            position >> INDEX_BITS};
    if (!is_shared) {
        TRY_ALLOC(*out = function_index_for(&cache->indexes, &key));
        return NULL;
    }
    if ((*out = known_shared_index(cache, key.module, position)))
        return NULL;
    struct machine *machine = cache->machine;
    HOLD(&machine->lock);
    if (machine->epoch_of_indexes != machine->epoch)
        function_indexes_cleanup(&machine->function_indexes);
    machine->epoch_of_indexes = machine->epoch;
    TRY_ALLOC((*out = function_index_for(&machine->function_indexes, &key)) &&
              table_put_pointer(&cache->shared_indexes, shared_key(key.module, position), *out));
    return NULL;
}

static struct error *learn(struct function_cache *cache, const struct question *question,
                           const struct placement *placement, struct window *window,
                           struct function_answer *out, struct span *valid)
{
    uint64_t address = question->address;
    uint64_t position = address + window->to_position;
    uint64_t base = address - position % INDEX_SPAN;
    const struct mapping *mapping = placement->mapping;
    struct scope scope = {{mapping->start, mapping->end}, ALL_TIME};
    TRY(naming_function(cache->machine, question, placement, &out->location, &scope));
    span_narrow(valid, scope.times);
    out->id = out->location->id;
    out->ends_unnamed = out->location->reason;
    out->offset = position;
    struct function_index *index = window->indexes[position >> INDEX_BITS & 1];
    if (scope.addresses.start > address || scope.addresses.end <= address)
        return NULL;
    struct known_function function = {
        .start = (uint32_t)(address - MIN(address - scope.addresses.start, address - base) - base),
        .end = (uint32_t)MIN(scope.addresses.end - base, INDEX_SPAN),
        .id = out->id,
        .has_reason = out->location->reason,
        .location = out->location,
        .valid = index->key.process ? scope.times : ALL_TIME};
    TRY_ALLOC(function_index_add(index, &function));
    return NULL;
}

__attribute__((noinline)) static struct error *
refill(struct function_cache *cache, const struct question *question, struct window *window,
       struct function_answer *out, struct span *valid)
{
    uint64_t address = question->address;
    uint64_t space = space_key(&question->moment, question->privilege) + 1;
    struct span placed = ALL_TIME;
    if (cache->indexes.table.count >= PRIVATE_INDEX_LIMIT)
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
    struct function_index **index = &window->indexes[position >> INDEX_BITS & 1];
    if (!*index) {
        TRY(find_index(cache, question, &placement, position, index));
        if (*index && !(*index)->key.process)
            open_wide(cache, placement.mapping, window);
    }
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
__attribute__((always_inline)) static inline size_t probe(struct function_cache *cache,
                                                          const struct lookup *lookups,
                                                          size_t count, struct resolved *out,
                                                          struct span *valid)
{
    struct {
        const struct function_index *index;
        const struct known_function *all, *first;
        uint32_t offset;
    } steps[LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct lookup *lookup = &lookups[i];
        uint64_t address = lookup->address - lookup_follows_call(lookup);
        uint64_t space = space_key(&lookup->moment, lookup->privilege) + 1;
        const struct window *window = window_for(cache, space, address);
        const struct function_index *index = index_through(window, address);
        if (UNLIKELY(!window_holds(window, space, address, lookup->moment.time) || !index))
            index = &cache->empty;
        else if (valid)
            span_narrow(valid, window->valid);
        out[i].offset = lookup->address + window->to_position;
        steps[i].index = index;
        steps[i].offset = (address + window->to_position) % INDEX_SPAN;
        prefetch(&index->first[steps[i].offset >> INDEX_BLOCK_BITS]);
    }
    for (size_t i = 0; i < count; i++)
        prefetch(steps[i].first =
                     function_index_block(steps[i].index, steps[i].offset, &steps[i].all));
    size_t misses = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t offset = steps[i].offset;
        const struct known_function *function = function_from(steps[i].first, steps[i].all, offset);
        /* What follows a call may lie in another mapping, or have the name that this one lacks. */
        if (UNLIKELY(!function_holds(function, offset, lookups[i].moment.time) ||
                     (lookups[i].kind == ADDRESS_RETURN &&
                      (lookups[i].address % SMALLEST_PAGE == 0 ||
                       (function->has_reason && offset + 1 == function->end))))) {
            out[i].location = NULL;
            misses++;
            continue;
        }
        out[i] = (struct resolved){function->location, function->id, true, false, out[i].offset};
        if (valid)
            span_narrow(valid, function->valid);
    }
    return misses;
}

size_t function_cache_probe(struct function_cache *cache, const struct lookup *lookups,
                            size_t count, struct resolved *out, struct span *valid)
{
    follow_machine(cache);
    if (!valid)
        return probe(cache, lookups, count, out, NULL);
    struct span times = *valid;
    size_t misses = probe(cache, lookups, count, out, &times);
    *valid = times;
    return misses;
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
