/*
 * Names a heap address by the block that held it. A recording knows the blocks that its samples
 * used, if every allocation was logged. So ask about a sample's own address, at its own time.
 */
#pragma once

#include "machine/data/heap_history.h"

/* Its strings last as long as the machine. */
struct allocation {
    const struct heap_block *block;  /* It is NULL if none is known, and then the rest is zero. */
    uint64_t offset;                 /* This is the offset of the address in the block. */
    const struct location *location; /* This is the call that allocated it, past any wrappers. */
    const char *function;            /* It may be an inlined one. It is NULL if it has no name. */
    const char *file;                /* It is NULL if the line is unknown. */
    uint32_t line;
};

/* Any thread may call these, each with its own resolver. */
struct error *allocation_at(struct resolver *resolver, const struct moment *moment,
                            uint64_t address, struct allocation *out);
struct error *allocation_of_block(struct resolver *resolver, const struct heap_block *block,
                                  struct allocation *out);

/* Writes the site of a known block, as in "make_cache (cache.c:42)". */
void allocation_describe_site(const struct allocation *allocation, struct output *out);
