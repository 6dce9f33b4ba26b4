/* A recording that was compressed as a whole, by gzip or zstd. */
#pragma once

#include "base/error.h"

/* Returns whether a file that begins with `start` is such a copy. */
bool packed_copy_starts(struct bytes start);
/*
 * Decompresses the regular file `from` into `to`, and sets `*size` to the bytes written. If the
 * copy is cut short or damaged, it writes what comes before the fault and clears `*is_whole`.
 */
struct error *packed_copy_unpack(int from, const char *name, int to, uint64_t *size,
                                 bool *is_whole);
/* Returns the first 8 bytes of a file's contents, after decompression if it is such a copy. */
uint64_t packed_copy_first_word(struct bytes file);
