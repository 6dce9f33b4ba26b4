/*
 * Answers a question about an address, by asking each source in turn. Resolvers cache the answers.
 */
#pragma once

#include "base/table.h"
#include "machine/naming/answer.h"

struct question {
    struct moment moment;
    enum privilege privilege;
    enum address_kind kind;
    uint64_t address;
};

/* `known` is the asking resolver's memory of locations that are the same in every process. */
struct error *naming_answer(struct machine *machine, const struct question *question,
                            struct table *known, const struct location **out, struct span *valid);

/* Tells apart the address spaces, in 34 bits. */
static inline uint64_t space_key(const struct moment *moment, enum privilege privilege)
{
    uint64_t serial = privilege == PRIVILEGE_USER && moment->process ? moment->process->serial : 0;
    return serial << 2 | privilege;
}

/* A placement says where a question's address lay. */
struct placement {
    struct moment moment;          /* The mapping is its own. Around an exec it is not the asker. */
    const struct mapping *mapping; /* It may be NULL. */
    bool uncertain;
    struct span times; /* `uncertain` is the same at these times, as far as gaps decide it. */
};

struct placement naming_place(const struct machine *machine, const struct question *question,
                              struct span *valid);
/*
 * Returns whether, but for a perf map, the answers in this mapping are the same in every process.
 */
bool placement_is_plain_file(const struct placement *placement);
/* Tells whether a caller's address has no name and is in no executable mapping. */
struct error *naming_is_stray(struct machine *machine, const struct question *question, bool *out,
                              struct span *valid);
/* Gives the function's first address. Only what is inside the mapping narrows `scope`. */
struct error *naming_function(struct machine *machine, const struct question *question,
                              const struct placement *placement, const struct location **out,
                              struct scope *scope);
