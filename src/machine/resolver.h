/* The one way from (process, time, address) to a location. A resolver serves one thread. */
#pragma once

#include "machine/location.h"

struct machine;
struct process;
struct resolver;

enum privilege { PRIVILEGE_USER, PRIVILEGE_KERNEL, PRIVILEGE_GUEST };

/* An address space at one time. */
struct moment {
    const struct process *process; /* NULL if the recording does not know the process */
    uint64_t time;
};

struct error *resolver_new(struct machine *machine, struct resolver **out);
void resolver_free(struct resolver *resolver);
DEFINE_CLEANUP(resolver, resolver_free)

/* Always gives a location, unless memory runs out. A repeated question costs one cache probe. */
struct error *resolve(struct resolver *resolver, const struct moment *moment,
                      enum privilege privilege, enum address_kind kind, uint64_t address,
                      const struct location **out);
