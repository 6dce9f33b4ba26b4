/*
 * An address space: which module backs each address. A persistent tree: a fork or an older version
 * keeps a reference, and a change copies only the shared nodes on its path. NULL is empty.
 */
#pragma once

#include "base/macros.h"

struct module;
struct space;

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* This is the offset of `start` in the file. */
    uint64_t since;  /* It was made at this time. */
    const struct module *module;
    uint32_t prot, flags; /* These are as for mmap(2). */
};

/*
 * Lays `mapping` over `*space`; one with no module leaves a hole. What it overlaps is trimmed or
 * split. False when memory runs out.
 */
MUST_USE bool space_map(struct space **space, const struct mapping *mapping);

/* Returns the mapping that holds `address`, or NULL. */
const struct mapping *space_find(const struct space *space, uint64_t address);
/* Returns the first mapping that ends above `address`, or NULL. */
const struct mapping *space_next(const struct space *space, uint64_t address);

/* References are counted without locks: only the thread that builds spaces takes or drops one. */
struct space *space_share(struct space *space);
void space_release(struct space *space);
