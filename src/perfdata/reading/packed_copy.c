#include "perfdata/reading/packed_copy.h"

#include "base/file.h"
#include "perfdata/format.h"

#include <errno.h>
#include <zlib.h>
#include <zstd.h>

enum { CHUNK = 256 << 10 };

static bool is_gzip(struct bytes start)
{
    return start.size >= 2 && !memcmp(start.data, "\x1f\x8b", 2);
}

bool packed_copy_starts(struct bytes start)
{
    /* pzstd begins with a skippable frame. */
    return is_gzip(start) || (start.size >= 4 && (!memcmp(start.data, "\x28\xb5\x2f\xfd", 4) ||
                                                  !memcmp(start.data, "\x50\x2a\x4d\x18", 4)));
}

struct unpacking {
    const char *name;
    int to;
    uint8_t *chunk;
    uint64_t size, limit;
    bool is_whole;
};

static struct error *write_chunk(struct unpacking *unpacking, size_t size)
{
    if ((unpacking->size += size) > unpacking->limit)
        return error_new(ERROR_LIMIT, "%s expands over %d times, the limit", unpacking->name,
                         LIMIT_EXPANSION);
    return file_write_all(unpacking->to, "a decompressed copy (see $TMPDIR)", unpacking->chunk,
                          size);
}

static struct error *unpack_gzip(struct unpacking *unpacking, int from)
{
    AUTO(fd) int copy = lseek(from, 0, SEEK_SET) ? -1 : dup(from);
    if (copy < 0)
        return error_errno(errno, "cannot read %s", unpacking->name);
    gzFile file = gzdopen(copy, "rb");
    TRY_ALLOC(file);
    take_fd(&copy);
    struct error *error = NULL;
    int got = 0;
    while (!error && (got = gzread(file, unpacking->chunk, CHUNK)) > 0)
        error = write_chunk(unpacking, (size_t)got);
    unpacking->is_whole = gzclose(file) == Z_OK && !got;
    return error;
}

static struct error *unpack_zstd(struct unpacking *unpacking, struct bytes packed)
{
    ZSTD_DCtx *stream = ZSTD_createDCtx();
    TRY_ALLOC(stream);
    ZSTD_inBuffer in = {packed.data, packed.size, 0};
    struct error *error = NULL;
    size_t status = 0;
    for (bool has_more = true; has_more && !error && !ZSTD_isError(status);) {
        ZSTD_outBuffer out = {unpacking->chunk, CHUNK, 0};
        status = ZSTD_decompressStream(stream, &out, &in);
        error = write_chunk(unpacking, out.pos);
        has_more = in.pos < in.size || (status && out.pos == out.size);
    }
    ZSTD_freeDCtx(stream);
    unpacking->is_whole = !status;
    return error;
}

struct error *packed_copy_unpack(int from, const char *name, int to, uint64_t *size, bool *is_whole)
{
    AUTO(file_view) struct file_view file = {0};
    TRY(file_view_of_fd(&file, from, name));
    struct bytes packed = {file.data, file.size};
    AUTO(heap) uint8_t *chunk = malloc(CHUNK);
    TRY_ALLOC(chunk);
    struct unpacking unpacking = {name, to, chunk,
                                  .limit = FREE_EXPANSION + (uint64_t)file.size * LIMIT_EXPANSION};
    TRY(is_gzip(packed) ? unpack_gzip(&unpacking, from) : unpack_zstd(&unpacking, packed));
    *size = unpacking.size;
    *is_whole = unpacking.is_whole;
    return NULL;
}

uint64_t packed_copy_first_word(struct bytes file)
{
    uint64_t word = 0;
    if (is_gzip(file)) {
        enum { WITH_GZIP_HEADER = 16 };
        z_stream stream = {(Bytef *)file.data, (uInt)MIN(file.size, CHUNK),
                           .next_out = (Bytef *)&word, .avail_out = sizeof word};
        if (inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER) == Z_OK)
            inflate(&stream, Z_SYNC_FLUSH);
        inflateEnd(&stream);
    } else if (packed_copy_starts(file)) {
        ZSTD_DCtx *stream = ZSTD_createDCtx();
        ZSTD_inBuffer in = {file.data, MIN(file.size, CHUNK), 0};
        ZSTD_outBuffer out = {&word, sizeof word, 0};
        while (stream && !out.pos && in.pos < in.size &&
               !ZSTD_isError(ZSTD_decompressStream(stream, &out, &in)))
            continue;
        ZSTD_freeDCtx(stream);
    } else if (file.size >= sizeof word) {
        memcpy(&word, file.data, sizeof word);
    }
    return word;
}
