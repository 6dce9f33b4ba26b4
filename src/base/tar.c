#include "base/tar.h"

#include "base/file.h"
#include "base/workers.h"

#include <libdeflate.h>
#include <stdio.h>
#include <string.h>
#include <tar.h>

enum { BLOCK_SIZE = 512, NAME_SIZE = 100, FILE_MODE = 0644 };
/* A gzip file may be a series of members, and so its chunks can be compressed side by side. */
enum { CHUNK_SIZE = 512 << 10, CHUNKS = 16, FASTEST_LEVEL = 1 };
/* GNU's members that hold the name or the target of the next one. */
enum { LONG_NAME = 'L', LONG_TARGET = 'K' };

struct member_header {
    char name[NAME_SIZE], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char type, target[NAME_SIZE], magic[8], unused[247];
};
_Static_assert(sizeof(struct member_header) == BLOCK_SIZE, "a header fills a block");

static const uint8_t zeros[2 * BLOCK_SIZE];

struct error *tar_open(struct tar *tar, int fd, const char *name)
{
    *tar = (struct tar){.fd = fd, .name = name};
    TRY_ALLOC(VEC_RESERVE(&tar->pending, (size_t)CHUNKS * CHUNK_SIZE));
    return NULL;
}

struct compression {
    const byte_vec *plain;
    byte_vec chunks[CHUNKS];
};

static void compression_cleanup(struct compression *compression)
{
    for (size_t i = 0; i < CHUNKS; i++)
        vec_cleanup(&compression->chunks[i]);
}

static struct error *compress_chunk(void *context, UNUSED unsigned worker, size_t index)
{
    struct compression *compression = context;
    byte_vec *out = &compression->chunks[index];
    size_t size = MIN(compression->plain->count - index * CHUNK_SIZE, CHUNK_SIZE);
    TRY_ALLOC(VEC_RESERVE(out, libdeflate_gzip_compress_bound(NULL, size)));
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(FASTEST_LEVEL);
    TRY_ALLOC(compressor);
    out->count =
        libdeflate_gzip_compress(compressor, compression->plain->items + index * CHUNK_SIZE, size,
                                 out->items, out->capacity);
    libdeflate_free_compressor(compressor);
    return NULL;
}

static struct error *flush(struct tar *tar)
{
    AUTO(compression) struct compression compression = {&tar->pending};
    size_t count = ALIGN_UP(tar->pending.count, CHUNK_SIZE) / CHUNK_SIZE;
    TRY(workers_run(workers_count(0), count, compress_chunk, &compression));
    tar->pending.count = 0;
    for (const byte_vec *chunk = compression.chunks; chunk < compression.chunks + count; chunk++)
        TRY(file_write_all(tar->fd, tar->name, chunk->items, chunk->count));
    return NULL;
}

static struct error *put(struct tar *tar, const void *data, size_t size)
{
    for (size_t done = 0, some = 0; done < size; done += some) {
        if (tar->pending.count == (size_t)CHUNKS * CHUNK_SIZE)
            TRY(flush(tar));
        some = MIN(size - done, (size_t)CHUNKS * CHUNK_SIZE - tar->pending.count);
        TRY_ALLOC(VEC_APPEND(&tar->pending, (const uint8_t *)data + done, some));
    }
    return NULL;
}

/* Octal, with a NUL; or big-endian binary behind a mark, for what does not fit. */
static void set_number(char *field, size_t size, uint64_t value)
{
    bool fits = !(value >> 3 * (size - 1));
    for (size_t i = size - fits; i--; value >>= fits ? 3 : 8)
        field[i] = (char)(fits ? '0' + value % 8 : value % 256);
    field[0] = fits ? field[0] : (char)0x80;
}

static struct error *put_member(struct tar *tar, char type, const char *name, const char *target,
                                struct bytes contents)
{
    struct member_header header = {.type = type, .magic = "ustar  "};
    memcpy(header.name, name, strnlen(name, NAME_SIZE));
    memcpy(header.target, target, strnlen(target, NAME_SIZE));
    set_number(header.mode, sizeof header.mode, FILE_MODE);
    set_number(header.user, sizeof header.user, 0);
    set_number(header.group, sizeof header.group, 0);
    set_number(header.size, sizeof header.size, contents.size);
    set_number(header.time, sizeof header.time, 1); /* tar warns about 0 */
    memset(header.checksum, ' ', sizeof header.checksum);
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof header; i++)
        sum += ((const uint8_t *)&header)[i];
    snprintf(header.checksum, sizeof header.checksum, "%06o", sum);
    TRY(put(tar, &header, sizeof header));
    TRY(put(tar, contents.data, contents.size));
    return put(tar, zeros, -contents.size % BLOCK_SIZE);
}

static struct error *put_if_long(struct tar *tar, char type, const char *text)
{
    struct bytes contents = {(const uint8_t *)text, strlen(text) + 1};
    return contents.size > NAME_SIZE ? put_member(tar, type, "././@LongLink", "", contents) : NULL;
}

struct error *tar_add_file(struct tar *tar, const char *path, struct bytes contents)
{
    TRY(put_if_long(tar, LONG_NAME, path));
    return put_member(tar, REGTYPE, path, "", contents);
}

struct error *tar_add_link(struct tar *tar, const char *path, const char *target)
{
    TRY(put_if_long(tar, LONG_TARGET, target));
    TRY(put_if_long(tar, LONG_NAME, path));
    return put_member(tar, SYMTYPE, path, target, (struct bytes){0});
}

struct error *tar_finish(struct tar *tar)
{
    TRY(put(tar, zeros, sizeof zeros));
    return flush(tar);
}

void tar_cleanup(struct tar *tar)
{
    vec_cleanup(&tar->pending);
}
