#include "object/decompress.h"

#include "base/pages.h"
#include "base/workers.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    USUAL_RATIO = 4,
    HIGH_RATIO = 16,
    SMALLEST_BUFFER = 4096,
    XZ_MEMORY_LIMIT = 256 << 20,
};

enum outcome { GOING, FINISHED, DAMAGED, TOO_LARGE, NO_MEMORY };

static bool starts_with(struct bytes file, const char *magic)
{
    return file.size >= strlen(magic) && !memcmp(file.data, magic, strlen(magic));
}

enum compression compression_of(struct bytes file)
{
    if (starts_with(file, "\x1f\x8b"))
        return COMPRESSION_GZIP;
    if (starts_with(file, "\3757zXZ"))
        return COMPRESSION_XZ;
    return starts_with(file, "\x28\xb5\x2f\xfd") ? COMPRESSION_ZSTD : COMPRESSION_NONE;
}

/* The buffer grows with what really comes out, so a false size in a header costs nothing. */
static enum outcome make_room(byte_vec *out, struct bytes input, uint64_t limit)
{
    if (out->count > limit)
        return TOO_LARGE;
    size_t first = MIN(limit + 1, input.size * USUAL_RATIO + SMALLEST_BUFFER);
    return VEC_RESERVE(out, MAX(first, out->count + 1)) ? GOING : NO_MEMORY;
}

struct inflation {
    enum compression format;
    struct libdeflate_decompressor *state;
    struct bytes input;
    byte_vec *out;
    size_t room;
    enum libdeflate_result result;
};

static struct error *inflate_at_once(void *context)
{
    struct inflation *job = context;
    job->result = (job->format == COMPRESSION_GZIP ? libdeflate_gzip_decompress
                                                   : libdeflate_zlib_decompress)(
        job->state, job->input.data, job->input.size, job->out->items, job->room, &job->out->count);
    return NULL;
}

/* libdeflate has no streams, and starts again with more room if the first guess is too small. */
static enum outcome expand_deflate(enum compression format, struct bytes input, uint64_t limit,
                                   byte_vec *out)
{
    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    enum outcome outcome = state ? GOING : NO_MEMORY;
    /* A section's limit is its exact size, which is seldom more than this first guess. */
    for (uint64_t room = input.size * HIGH_RATIO + SMALLEST_BUFFER; outcome == GOING; room *= 2) {
        size_t size = MIN(room, limit);
        if (!VEC_RESERVE(out, size + 1)) {
            outcome = NO_MEMORY;
            break;
        }
        struct inflation job = {format, state, input, out, size};
        struct bytes likely = {out->items, MIN(size, input.size * USUAL_RATIO)};
        error_free(pages_populate_during(workers_count(0), likely, (struct bytes){0},
                                         inflate_at_once, &job));
        enum libdeflate_result result = job.result;
        if (result != LIBDEFLATE_INSUFFICIENT_SPACE)
            outcome = result == LIBDEFLATE_SUCCESS ? FINISHED : DAMAGED;
        else if (size == limit)
            outcome = TOO_LARGE;
    }
    libdeflate_free_decompressor(state);
    return outcome;
}

static enum outcome expand_xz(struct bytes input, uint64_t limit, byte_vec *out)
{
    lzma_stream stream = {.next_in = input.data, .avail_in = input.size};
    if (lzma_stream_decoder(&stream, XZ_MEMORY_LIMIT, 0) != LZMA_OK)
        return NO_MEMORY;
    enum outcome outcome = GOING;
    while (outcome == GOING && (outcome = make_room(out, input, limit)) == GOING) {
        stream.next_out = out->items + out->count;
        stream.avail_out = out->capacity - out->count;
        lzma_ret status = lzma_code(&stream, LZMA_FINISH);
        out->count = stream.total_out;
        if (status == LZMA_STREAM_END)
            outcome = FINISHED;
        else if (status != LZMA_OK)
            outcome = status == LZMA_MEM_ERROR ? NO_MEMORY : DAMAGED;
    }
    lzma_end(&stream);
    return outcome;
}

static enum outcome expand_zstd(struct bytes input, uint64_t limit, byte_vec *out)
{
    ZSTD_DStream *stream = ZSTD_createDStream();
    ZSTD_inBuffer from = {input.data, input.size, 0};
    enum outcome outcome = stream ? GOING : NO_MEMORY;
    while (outcome == GOING && (outcome = make_room(out, input, limit)) == GOING) {
        ZSTD_outBuffer to = {out->items, out->capacity, out->count};
        size_t wanted = ZSTD_decompressStream(stream, &to, &from);
        out->count = to.pos;
        if (ZSTD_isError(wanted))
            outcome =
                ZSTD_getErrorCode(wanted) == ZSTD_error_memory_allocation ? NO_MEMORY : DAMAGED;
        else if (from.pos == from.size && (!wanted || to.pos < to.size))
            outcome = wanted ? DAMAGED : FINISHED;
    }
    ZSTD_freeDStream(stream);
    return outcome;
}

struct error *decompress(enum compression format, struct bytes input, uint64_t limit,
                         const char *name, byte_vec *out)
{
    enum outcome outcome = DAMAGED;
    if (format == COMPRESSION_ZLIB || format == COMPRESSION_GZIP)
        outcome = expand_deflate(format, input, limit, out);
    else if (format == COMPRESSION_XZ)
        outcome = expand_xz(input, limit, out);
    else if (format == COMPRESSION_ZSTD)
        outcome = expand_zstd(input, limit, out);

    if (outcome == NO_MEMORY)
        return error_no_memory();
    if (outcome == TOO_LARGE || out->count > limit)
        return error_new(ERROR_LIMIT, "%s expands to more than %" PRIu64 " bytes", name, limit);
    if (outcome != FINISHED)
        return error_new(ERROR_FORMAT, "%s cannot be decompressed", name);
    return NULL;
}
