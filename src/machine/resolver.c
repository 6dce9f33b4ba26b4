/* A thread's cache in front of naming.c. Each entry knows for which times it holds. */
#include "machine/internal.h"

enum { CACHE_BITS = 14 };

struct cached {
    uint64_t asker; /* see asker_of */
    uint64_t address;
    struct span valid;
    const struct location *location;
};

struct resolver {
    struct machine *machine;
    struct table known;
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
        table_cleanup(&resolver->known);
    free(resolver);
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

__attribute__((noinline)) static struct error *
refill(struct resolver *resolver, const struct question *question, struct cached *entry)
{
    struct span valid = ALL_TIME;
    const struct location *location = NULL;
    TRY(naming_answer(resolver->machine, question, &resolver->known, &location, &valid));
    uint64_t asker = asker_of(resolver, &question->moment, question->privilege, question->kind);
    *entry = (struct cached){asker, question->address, valid, location};
    return NULL;
}

static struct cached *entry_for(struct resolver *resolver, uint64_t asker, uint64_t address)
{
    uint64_t mixed = (address + ((uint64_t)(uint32_t)asker << 20)) * 0x9e3779b97f4a7c15ULL;
    return &resolver->cache[mixed >> (64 - CACHE_BITS)];
}

void resolver_prefetch(struct resolver *resolver, const struct moment *moment,
                       enum privilege privilege, enum address_kind kind, uint64_t address)
{
    prefetch(entry_for(resolver, asker_of(resolver, moment, privilege, kind), address));
}

struct error *resolve_in_span(struct resolver *resolver, const struct moment *moment,
                              enum privilege privilege, enum address_kind kind, uint64_t address,
                              const struct location **out, struct span *valid)
{
    uint64_t asker = asker_of(resolver, moment, privilege, kind);
    struct cached *entry = entry_for(resolver, asker, address);
    if (UNLIKELY(entry->address != address || entry->asker != asker ||
                 !span_holds(entry->valid, moment->time)))
        TRY(refill(resolver, &(struct question){*moment, privilege, kind, address}, entry));
    *out = entry->location;
    span_narrow(valid, entry->valid);
    return NULL;
}

struct error *resolve(struct resolver *resolver, const struct moment *moment,
                      enum privilege privilege, enum address_kind kind, uint64_t address,
                      const struct location **out)
{
    return resolve_in_span(resolver, moment, privilege, kind, address, out, &ALL_TIME);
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
