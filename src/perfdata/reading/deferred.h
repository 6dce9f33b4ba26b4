/*
 * Joins deferred user call chains to their samples. Since Linux 6.19 a sample's chain may end in a
 * cookie, and the user frames are then in a record that is written when the thread leaves the
 * kernel. That is usually the next record, but may be anywhere in the file, even before the sample.
 *
 * Only the chains that lie in another block than one of their samples are kept. Two passes find
 * them, after which any block can be joined alone, and records keep their order.
 */
#pragma once

#include "base/arena.h"
#include "base/sort.h"
#include "base/table.h"
#include "perfdata/recording.h"

/* A zeroed one is empty. Its tables are keyed by a cookie and a thread. */
struct deferred_chains {
    struct table missing;    /* how many samples lack each chain */
    struct table distant;    /* copies of records */
    VEC(struct keyed) execs; /* each a thread and a time */
    struct arena arena;
};

/* Clears the flags that ask for deferral, which older perfs refuse. True if it deferred chains. */
bool attr_take_deferral(struct perf_event_attr *attr);

/* Call the first for every block, then the second for every block, and then the third. */
struct error *deferred_find_missing(struct recording *recording, struct bytes records);
struct error *deferred_keep_distant(struct recording *recording, struct bytes records);
void deferred_settle(struct recording *recording);

/* Leaves no cookie in the block's samples, whether or not their chains exist. It is thread-safe. */
struct error *deferred_join(const struct recording *recording, struct block *block);

void deferred_chains_cleanup(struct deferred_chains *chains);
