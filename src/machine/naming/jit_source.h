/* The entries of one perf map or jitdump, indexed. */
#pragma once

#include "object/jit.h"

struct jit_source {
    struct arena arena;
    jit_entry_vec entries;
    struct jit_table *table; /* It is NULL while there are no entries. */
    uint64_t position;       /* A jitdump has been read this far. */
    struct jitdump_header header;
    uint64_t expires; /* Unless this is 0, it names nothing from then on. */
};

/* Call after adding entries. */
struct error *jit_source_index(struct jit_source *source);

/* Adds what the dump in `fd` has gained. Without `timed`, the entries' times are dropped. */
struct error *jit_source_read_dump(struct jit_source *source, int fd, const char *name, bool timed);

/* `source` may be NULL. It is thread-safe. */
struct jit_match jit_source_find(const struct jit_source *source, uint64_t address, uint64_t time);

void jit_source_free(struct jit_source *source);
