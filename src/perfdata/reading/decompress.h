/* The one zstd stream that runs through a recording's compressed records. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct decompressor {
    struct ZSTD_DCtx_s *stream;
    byte_vec input;
    size_t input_used;
    bool busy;       /* the input may give more output */
    byte_vec output; /* the caller removes what it has used */
    uint64_t total_in, total_out;
};

struct error *decompressor_new(struct decompressor **out);
void decompressor_free(struct decompressor *decompressor);
/* Gives it more input. Call this only while it is not busy. */
struct error *decompressor_feed(struct decompressor *decompressor, struct bytes input);
/* Appends at most `size` bytes to `output`. It is an ERROR_FORMAT if the stream is damaged. */
struct error *decompressor_run(struct decompressor *decompressor, size_t size);
