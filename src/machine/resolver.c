/* A thread's cache in front of naming.c. Each entry knows for which times it holds. */
#include "base/pages.h"
#include "machine/attachment.h"
#include "machine/function_cache.h"
#include "machine/naming/locations.h"
#include "machine/naming/naming.h"
#include "machine/regions.h"
#include "machine/state.h"

/* Most reports ask for few exact addresses, so the cache starts small, and grows by its misses. */
enum { FIRST_CACHE_BITS = 8, CACHE_BITS_STEP = 3, CACHE_BITS_MAX = 14 };

struct cached {
    _Alignas(CACHE_LINE) uint64_t asker; /* see asker_of */
    uint64_t address;
    struct span valid;
    struct cached_answer answer;
};

struct resolver {
    struct machine *machine;
    struct function_cache *functions; /* It is made on first use. */
    bool is_uncached;
    struct table known;
    struct cached *cache;
    unsigned cache_bits;
    size_t misses;
};

static bool replace_cache(struct resolver *resolver, unsigned bits)
{
    struct cached *cache = aligned_alloc(CACHE_LINE, sizeof *cache << bits);
    if (!cache)
        return false;
    pages_populate(cache, sizeof *cache << bits);
    free(resolver->cache);
    resolver->cache = memset(cache, 0, sizeof *cache << bits);
    resolver->cache_bits = bits;
    return true;
}

struct error *resolver_new(struct machine *machine, struct resolver **out)
{
    AUTO(heap) struct resolver *resolver = calloc(1, sizeof *resolver);
    TRY_ALLOC(resolver && replace_cache(resolver, FIRST_CACHE_BITS));
    resolver->machine = machine;
    *out = TAKE(resolver);
    return NULL;
}

void resolver_free(struct resolver *resolver)
{
    if (!resolver)
        return;
    function_cache_free(resolver->functions);
    table_cleanup(&resolver->known);
    free(resolver->cache);
    free(resolver);
}

void resolver_disable_caches(struct resolver *resolver)
{
    resolver->is_uncached = true;
}

struct machine *resolver_machine(const struct resolver *resolver)
{
    return resolver->machine;
}

/* All of a question but its address and time; never 0. A change of the machine makes it new. */
static uint64_t asker_of(const struct resolver *resolver, const struct moment *moment,
                         enum privilege privilege, enum address_kind kind)
{
    return resolver->machine->epoch << 36 | space_key(moment, privilege) << 2 | (kind + 1U);
}

uint64_t resolver_view(const struct resolver *resolver, const struct moment *moment)
{
    return asker_of(resolver, moment, PRIVILEGE_USER, ADDRESS_CODE);
}

static uint64_t hash_question(uint64_t asker, uint64_t address)
{
    return (address + ((uint64_t)(uint32_t)asker << 20)) * 0x9e3779b97f4a7c15ULL;
}

static struct cached *entry_at(struct resolver *resolver, uint64_t hash)
{
    return &resolver->cache[hash >> (64 - resolver->cache_bits)];
}

static bool entry_answers(const struct cached *entry, uint64_t asker, uint64_t address,
                          uint64_t time)
{
    return entry->address == address && entry->asker == asker && span_holds(entry->valid, time);
}

__attribute__((noinline)) static struct error *
refill(struct resolver *resolver, const struct question *question, struct cached **out)
{
    struct span valid = ALL_TIME;
    const struct location *location = NULL;
    TRY(naming_answer(resolver->machine, question, &resolver->known, &location, &valid));
    uint64_t asker = asker_of(resolver, &question->moment, question->privilege, question->kind);
    if (++resolver->misses >> resolver->cache_bits && resolver->cache_bits < CACHE_BITS_MAX)
        TRY_ALLOC(replace_cache(resolver, resolver->cache_bits + CACHE_BITS_STEP));
    struct cached *entry = *out = entry_at(resolver, hash_question(asker, question->address));
    *entry = (struct cached){asker,
                             question->address,
                             valid,
                             {location, .id = location->id, .module_kind = location->module->kind,
                              .has_function = location->function}};
    if (!location->function)
        TRY(naming_is_stray(resolver->machine, question, &entry->answer.is_stray, &entry->valid));
    if (resolver->is_uncached) {
        entry->asker = 0;
        table_cleanup(&resolver->known);
    }
    return NULL;
}

static inline struct error *find_entry(struct resolver *resolver, const struct moment *moment,
                                       enum privilege privilege, enum address_kind kind,
                                       uint64_t address, struct cached **out)
{
    uint64_t asker = asker_of(resolver, moment, privilege, kind);
    *out = entry_at(resolver, hash_question(asker, address));
    return LIKELY(entry_answers(*out, asker, address, moment->time))
               ? NULL
               : refill(resolver, &(struct question){*moment, privilege, kind, address}, out);
}

struct error *resolve(struct resolver *resolver, const struct moment *moment,
                      enum privilege privilege, enum address_kind kind, uint64_t address,
                      const struct location **out)
{
    struct cached *entry = NULL;
    TRY(find_entry(resolver, moment, privilege, kind, address, &entry));
    *out = entry->answer.location;
    return NULL;
}

struct error *resolve_for_unwinding(struct resolver *resolver, const struct moment *moment,
                                    uint64_t address, struct cached_answer *out)
{
    struct cached *entry = NULL;
    TRY(find_entry(resolver, moment, PRIVILEGE_USER, ADDRESS_CODE, address, &entry));
    struct cached_answer *answer = &entry->answer;
    if (UNLIKELY(!answer->rule))
        answer->rule = atomic_load_explicit(location_attachment(answer->location, ATTACH_UNWIND),
                                            memory_order_acquire);
    *out = *answer;
    return NULL;
}

/* Answers with the address's function, or leaves the location NULL if that is in doubt. */
static struct error *resolve_to_function(struct function_cache *functions,
                                         const struct lookup *lookup, struct resolved *out,
                                         struct span *valid)
{
    bool follows_call = lookup_follows_call(lookup);
    /* The byte before the first of a page may be in another mapping. */
    if (UNLIKELY(follows_call && lookup->address % SMALLEST_PAGE == 0))
        return NULL;
    struct function_answer found;
    TRY(function_cache_fill(functions, &lookup->moment, lookup->privilege,
                            lookup->address - follows_call, &found, valid));
    if (UNLIKELY(found.ends_unnamed && lookup->kind == ADDRESS_RETURN)) {
        /* After a byte with no name, a name may begin at the address itself. */
        struct function_answer here = found;
        if (found.location->function && follows_call)
            TRY(function_cache_fill(functions, &lookup->moment, lookup->privilege, lookup->address,
                                    &here, valid));
        if (!found.location->function || here.location != found.location)
            return NULL;
    }
    *out = (struct resolved){found.location, found.id, true, false, found.offset + follows_call};
    return NULL;
}

static struct error *resolve_exactly(struct resolver *resolver, const struct lookup *lookups,
                                     size_t count, struct resolved *out, struct span *valid)
{
    uint64_t askers[LOOKUPS_MAX], hashes[LOOKUPS_MAX];
    for (size_t i = 0; i < count; i++) {
        const struct lookup *at = &lookups[i];
        askers[i] = asker_of(resolver, &at->moment, at->privilege, at->kind);
        prefetch(entry_at(resolver, hashes[i] = hash_question(askers[i], at->address)));
    }
    for (size_t i = 0; i < count; i++) {
        const struct lookup *at = &lookups[i];
        struct cached *entry = entry_at(resolver, hashes[i]);
        if (UNLIKELY(!entry_answers(entry, askers[i], at->address, at->moment.time)))
            TRY(refill(resolver,
                       &(struct question){at->moment, at->privilege, at->kind, at->address},
                       &entry));
        if (valid)
            span_narrow(valid, entry->valid);
        out[i] = (struct resolved){entry->answer.location, entry->answer.id,
                                   .is_stray = entry->answer.is_stray};
    }
    return NULL;
}

static struct error *resolve_miss(struct resolver *resolver, const struct lookup *lookup,
                                  enum resolving how, struct resolved *out, struct span *valid)
{
    *out = (struct resolved){0};
    /* A chain of garbage has countless addresses, which are not worth keeping. */
    if (how & RESOLVE_UNTIL_STRAY && lookup->kind == ADDRESS_RETURN) {
        struct question question = {lookup->moment, lookup->privilege, lookup->kind,
                                    lookup->address};
        TRY(naming_is_stray(resolver->machine, &question, &out->is_stray, valid));
        if (out->is_stray)
            return NULL;
    }
    TRY(resolve_to_function(resolver->functions, lookup, out, valid));
    return out->location ? NULL : resolve_exactly(resolver, lookup, 1, out, valid);
}

struct error *resolve_code(struct resolver *resolver, const struct lookup *lookups, size_t count,
                           enum resolving how, struct resolved *out, struct span *valid)
{
    if (how & RESOLVE_EXACTLY || resolver->is_uncached)
        return resolve_exactly(resolver, lookups, count, out, valid);
    if (UNLIKELY(!resolver->functions))
        TRY(function_cache_new(resolver->machine, &resolver->functions));
    size_t misses = function_cache_probe(resolver->functions, lookups, count, out, valid);
    for (size_t i = 0; misses; i++) {
        if (out[i].location)
            continue;
        TRY(resolve_miss(resolver, &lookups[i], how, &out[i], valid ? valid : &ALL_TIME));
        misses = out[i].location ? misses - 1 : 0;
    }
    return NULL;
}

struct error *resolve_data_of_thread(struct resolver *resolver, const struct moment *moment,
                                     struct thread_stack stack, uint64_t address,
                                     const struct location **out)
{
    struct span valid = ALL_TIME;
    const struct space *space =
        moment->process ? process_space(moment->process, moment->time, &valid) : NULL;
    const struct mapping *mapping = space_find(space, stack.pointer);
    if (!mapping || address < mapping->start || address >= mapping->end ||
        !mapping_may_be_stack(resolver->machine, space, mapping))
        return resolve(resolver, moment, PRIVILEGE_USER, ADDRESS_DATA, address, out);
    struct answer answer = {.offset = address, .address = address};
    TRY(thread_stack_module(resolver->machine, stack.tid, &answer.module));
    return location_intern(resolver->machine, &answer, ADDRESS_DATA, false, out);
}
