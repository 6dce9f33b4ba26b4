/* Reads the jitdumps that the collector holds as they grow, for the journal. */
#pragma once

#include "machine/evidence/evidence.h"

/* Zeroed is empty. */
struct followed_dumps {
    VEC(struct followed_dump) all;
    bool are_timed; /* The samples are on the dumps' clock. */
};

/* Adds to `evidence` the generated code of the dump that was mapped at `time`, if that is held. */
struct error *dumps_follow(struct followed_dumps *dumps, struct evidence *evidence,
                           const struct mmap_record *mmap, uint64_t time);
/* Appends to each dump's evidence the entries that it has gained. They last until the next call. */
struct error *dumps_read(struct followed_dumps *dumps);
void dumps_cleanup(struct followed_dumps *dumps);
