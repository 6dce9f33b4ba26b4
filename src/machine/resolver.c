/* A thread's cache in front of naming.c. Each entry knows for which times it holds. */
#include "machine/internal.h"

/* The addresses of one line of code share an entry when only their function is asked for. */
enum { CACHE_BITS = 14, LINE_BITS = 6 };

struct cached {
    uint64_t asker; /* see asker_of; never 0 */
    struct scope scope;
    const struct location *location;
};

struct resolver {
    struct machine *machine;
    struct known_locations known;
    struct cached cache[1 << CACHE_BITS];
};

struct error *resolver_new(struct machine *machine, struct resolver **out)
{
    TRY_ALLOC(*out = calloc(1, sizeof **out));
    (*out)->machine = machine;
    return NULL;
}

void resolver_free(struct resolver *resolver)
{
    if (resolver)
        known_locations_cleanup(&resolver->known);
    free(resolver);
}

struct machine *resolver_machine(const struct resolver *resolver)
{
    return resolver->machine;
}

/* All of a question but its address and time. A change of the machine makes every asker new. */
static uint64_t asker_of(const struct resolver *resolver, const struct moment *moment,
                         enum privilege privilege, enum address_kind kind)
{
    uint64_t serial = privilege == PRIVILEGE_USER && moment->process ? moment->process->serial : 0;
    return resolver->machine->epoch << 37 | serial << 5 | (uint64_t)privilege << 3 | (kind + 1U);
}

__attribute__((noinline)) static struct error *refill(struct resolver *resolver,
                                                      const struct question *question,
                                                      struct cached *entry,
                                                      const struct location **out)
{
    struct scope scope = {{0, UINT64_MAX}, ALL_TIME};
    TRY(naming_answer(resolver->machine, question, &resolver->known, out, &scope));
    if (question->kind != ADDRESS_FUNCTION || scope.addresses.start > scope.addresses.end)
        scope.addresses = (struct address_range){question->address, question->address + 1};
    uint64_t asker = asker_of(resolver, &question->moment, question->privilege, question->kind);
    *entry = (struct cached){asker, scope, *out};
    return NULL;
}

struct error *resolve(struct resolver *resolver, const struct moment *moment,
                      enum privilege privilege, enum address_kind kind, uint64_t address,
                      const struct location **out)
{
    uint64_t asker = asker_of(resolver, moment, privilege, kind);
    uint64_t key = kind == ADDRESS_FUNCTION ? address >> LINE_BITS : address;
    uint64_t mixed = (key + ((uint64_t)(uint32_t)asker << 20)) * 0x9e3779b97f4a7c15ULL;
    struct cached *entry = &resolver->cache[mixed >> (64 - CACHE_BITS)];
    const struct address_range *same = &entry->scope.addresses;
    if (LIKELY(entry->asker == asker && address - same->start < same->end - same->start &&
               span_holds(entry->scope.times, moment->time))) {
        *out = entry->location;
        return NULL;
    }
    return refill(resolver, &(struct question){*moment, privilege, kind, address}, entry, out);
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
