/*
 * Finds the blocks of a mapped file whose records are in no segment. Each record tells where the
 * next begins, so workers that go ahead of the first pass must guess where to start. A block of
 * theirs is used only if the pass comes to its very first byte, which proves the guess.
 */
#pragma once

#include "perfdata/recording.h"

/* The records at the start of some bytes that a block can have just as they are. */
struct plain_run {
    size_t size;
    uint64_t samples;
    bool needs_learning; /* Some record may add to the catalog, or is of an unknown type. */
};

struct found_block {
    uint64_t offset;
    struct plain_run run; /* It is empty if the workers found no block here. */
    sample_run_vec sample_runs;
};

/* It starts zero, but for `workers`. */
struct read_ahead {
    unsigned workers;
    uint64_t first_cell; /* The file is a grid of cells, and a block ends in each. */
    size_t task_cells;
    VEC(struct found_block) blocks;
};

void read_ahead_cleanup(struct read_ahead *ahead);

/* Returns where the block that starts at `offset` must end. Any record fits before that. */
uint64_t block_limit(uint64_t offset);

/* Finds the pass's next block. `*out` is empty unless that is mapped, and all of it is plain. */
struct error *mapped_block_find(struct recording *recording, sample_run_vec *sample_runs,
                                struct plain_run *out);
