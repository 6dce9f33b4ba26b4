/* The symbols that Android's simpleperf embeds in a recording, for each file that was sampled. */
#pragma once

#include "machine/evidence/evidence.h"

struct simpleperf_file {
    const char *path;
    bool is_elf;           /* If not, its symbols have file offsets or addresses in memory. */
    bool has_code_offset;  /* Older recordings leave it to be the offset of the mapping. */
    uint64_t code_offset;  /* This is where the first executable segment lies in the file, */
    uint64_t code_address; /* and this is its address. */
    symbol_vec symbols;
};

/* A zeroed one is empty. */
struct simpleperf_symbols {
    struct arena arena;
    struct table files; /* The key is the hash of the path. */
};

/*
 * Reads the feature sections in both of their forms, and adds the kernel's symbols to `kernel`.
 * What follows damage in a section is passed over.
 */
struct error *simpleperf_read(const struct recording_header *header, struct simpleperf_symbols *out,
                              symbol_vec *kernel);
void simpleperf_symbols_cleanup(struct simpleperf_symbols *symbols);

/* Returns the file with this path, or NULL. */
const struct simpleperf_file *simpleperf_find(const struct simpleperf_symbols *symbols,
                                              const char *path);

/* Returns whether the mapping is of compiled Java, whose symbols have addresses in memory. */
bool simpleperf_maps_jit_code(const struct mmap_record *mmap);
/* Returns the segment that turns an offset in the mapping into an address of the symbols. */
struct segment simpleperf_segment(const struct simpleperf_file *file,
                                  const struct mmap_record *mmap);
