/* A sample's packed location ids. Stacks come in order, so each shares most of the last one's. */
#pragma once

#include "analysis/profile/profile.h"

struct pprof_link {
    uint32_t stack;
    uint32_t size; /* in bytes, with its callers */
};

/* A zeroed one is empty. */
struct pprof_chain {
    uint8_t *room; /* filled from the end, since the innermost comes first */
    VEC(struct pprof_link) links;
    u32_vec unlinked;
};

/* `profile` has been ordered. `*out` lasts until the next call. False when memory runs out. */
MUST_USE bool pprof_chain_pack(struct pprof_chain *chain, const struct profile *profile,
                               const struct profile_entry *entry, struct bytes *out);
void pprof_chain_cleanup(struct pprof_chain *chain);
