#include "base/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <tar.h>
#include <zlib.h>

enum { BLOCK_SIZE = 512, NAME_SIZE = 100, FILE_MODE = 0644, BUFFER_SIZE = 256 << 10 };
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
    AUTO(fd) int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return error_errno(errno, "cannot write %s", name);
    *tar = (struct tar){gzdopen(copy, "wb1"), name};
    TRY_ALLOC(tar->stream);
    take_fd(&copy);
    gzbuffer(tar->stream, BUFFER_SIZE);
    return NULL;
}

static struct error *put(const struct tar *tar, const void *data, size_t size)
{
    if (size && gzfwrite(data, 1, size, tar->stream) != size)
        return error_errno(errno, "cannot write %s", tar->name);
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

static struct error *put_member(const struct tar *tar, char type, const char *name,
                                const char *target, struct bytes contents)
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

static struct error *put_if_long(const struct tar *tar, char type, const char *text)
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
    return gzclose(TAKE(tar->stream)) == Z_OK ? NULL
                                              : error_errno(errno, "cannot write %s", tar->name);
}

void tar_cleanup(struct tar *tar)
{
    if (tar->stream)
        gzclose(TAKE(tar->stream));
}
