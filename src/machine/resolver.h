/* The one way from (process, time, address) to a location. A resolver serves one thread. */
#pragma once

#include "machine/location.h"

struct machine;
struct process;
struct resolver;

enum privilege { PRIVILEGE_USER, PRIVILEGE_KERNEL, PRIVILEGE_GUEST };

/* The times in [from, until). */
struct span {
    uint64_t from, until;
};

#define ALL_TIME ((struct span){0, UINT64_MAX})

static inline bool span_holds(struct span span, uint64_t time)
{
    return time - span.from < span.until - span.from;
}

static inline void span_narrow(struct span *span, struct span other)
{
    span->from = MAX(span->from, other.from);
    span->until = MIN(span->until, other.until);
}

/* Keeps the side of `boundary` that `time` is on. */
static inline void span_cut(struct span *span, uint64_t time, uint64_t boundary)
{
    if (boundary <= time)
        span->from = MAX(span->from, boundary);
    else
        span->until = MIN(span->until, boundary);
}

/* An address space at one time. */
struct moment {
    const struct process *process; /* It is NULL if the recording does not know the process. */
    uint64_t time;
};

struct error *resolver_new(struct machine *machine, struct resolver **out);
void resolver_free(struct resolver *resolver);
DEFINE_CLEANUP(resolver, resolver_free)
struct machine *resolver_machine(const struct resolver *resolver);

/* From now on every answer is worked out anew, and is exact. Tests compare the two ways. */
void resolver_disable_caches(struct resolver *resolver);

/* Gives a location unless memory runs out. A repeated question costs one cache probe. */
struct error *resolve(struct resolver *resolver, const struct moment *moment,
                      enum privilege privilege, enum address_kind kind, uint64_t address,
                      const struct location **out);

/* A location, and what an unwinder would otherwise wait for memory to tell of it at each step. */
struct cached_answer {
    const struct location *location;
    const void *rule; /* It is the location's ATTACH_UNWIND, or NULL if that was not yet set. */
    uint32_t id;
    uint8_t module_kind;
    bool has_function, is_stray;
};

/* Resolves an address of user code. */
struct error *resolve_for_unwinding(struct resolver *resolver, const struct moment *moment,
                                    uint64_t address, struct cached_answer *out);

enum { LOOKUPS_MAX = 64 };

/* A question about a code address. */
struct lookup {
    struct moment moment;
    uint64_t address;
    enum privilege privilege;
    enum address_kind kind;
};

struct resolved {
    const struct location *location;
    uint32_t id;         /* This is the location's id, which here costs no cache miss. */
    bool is_of_function; /* The location is its function's first address, and stands for all. */
    bool is_stray;       /* It is a user address with no name, and in no executable mapping. */
    uint64_t offset;     /* With `is_of_function`, this is the offset of the address itself. */
};

enum resolving {
    RESOLVE_EXACTLY = 1, /* Without it, an answer may stand for its function, which is faster. */
    RESOLVE_UNTIL_STRAY = 2, /* A stray return address may get no location, and is then the last. */
};

/*
 * Answers up to LOOKUPS_MAX questions. Unless `valid` is NULL, it is narrowed to times at which all
 * answers hold.
 */
struct error *resolve_code(struct resolver *resolver, const struct lookup *lookups, size_t count,
                           enum resolving how, struct resolved *out, struct span *valid);

/* Moments with the same number get the same answers, for as long as those are valid. */
uint64_t resolver_view(const struct resolver *resolver, const struct moment *moment);

/* A thread, and its user stack pointer at the moment. */
struct thread_stack {
    int32_t tid;
    uint64_t pointer;
};

/* Resolves user data, and recognises that thread's stack even if no record announced it. */
struct error *resolve_data_of_thread(struct resolver *resolver, const struct moment *moment,
                                     struct thread_stack stack, uint64_t address,
                                     const struct location **out);
