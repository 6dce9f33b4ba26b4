/* The compression formats of debug sections, MiniDebugInfo and kernel modules. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum compression {
    COMPRESSION_NONE,
    COMPRESSION_ZLIB,
    COMPRESSION_GZIP,
    COMPRESSION_XZ,
    COMPRESSION_ZSTD
};

/* By a file's first bytes. */
enum compression compression_of(struct bytes file);
/* Fills the empty `out` with at most `limit` bytes. `name` is for messages. */
struct error *decompress(enum compression format, struct bytes input, uint64_t limit,
                         const char *name, byte_vec *out);
