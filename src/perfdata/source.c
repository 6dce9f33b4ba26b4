/* Where a recording's bytes come from: a file, a live pipe, or a pipe copied to a file. */
#include "base/file.h"
#include "perfdata/format.h"
#include "perfdata/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { PIPE_CAPACITY = 1 << 20, SPOOL_CHUNK = 256 << 10 };

struct error *source_read_at(const struct recording *recording, uint64_t offset, void *buffer,
                             size_t size, size_t *got)
{
    size = offset < recording->file_size ? MIN(size, recording->file_size - offset) : 0;
    for (*got = 0; *got < size;) {
        ssize_t part =
            pread(recording->fd, (uint8_t *)buffer + *got, size - *got, (off_t)(offset + *got));
        if (part == 0)
            return error_new(ERROR_FORMAT, "%s shrank while it was being read", recording->name);
        if (part < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", recording->name);
        *got += (size_t)MAX(part, 0);
    }
    return NULL;
}

struct error *source_read_some(const struct recording *recording, void *buffer, size_t size,
                               size_t *got)
{
    ssize_t part = 0;
    while ((part = read(recording->fd, buffer, size)) < 0)
        if (errno != EINTR)
            return error_errno(errno, "cannot read %s", recording->name);
    *got = (size_t)part;
    return NULL;
}

static struct error *open_descriptor(struct recording *recording,
                                     const struct recording_options *options)
{
    if (options->use_fd || !strcmp(options->path, "-"))
        recording->fd = fcntl(options->use_fd ? options->fd : STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        recording->fd = open(options->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (recording->fd >= 0)
        return NULL;
    if (errno == ENOENT && !strcmp(options->path, "perf.data"))
        return error_new(ERROR_NOT_FOUND, "there is no perf.data here; make one with `locus "
                                          "record`, or name a recording with -i");
    return error_errno(errno, "cannot open %s", recording->name);
}

static struct error *inspect(struct recording *recording, const struct recording_options *options)
{
    struct stat status;
    if (fstat(recording->fd, &status))
        return error_errno(errno, "%s", recording->name);
    if (S_ISDIR(status.st_mode))
        return error_new(ERROR_FORMAT, "%s is a directory, not a recording", recording->name);
    if (isatty(recording->fd))
        return error_new(ERROR_USAGE, "%s is a terminal, not a recording", recording->name);
    recording->seekable = S_ISREG(status.st_mode);
    recording->file_size = (uint64_t)status.st_size;
    recording->catalog.header.storage.modified = status.st_mtime;
    bool named = !options->use_fd && strcmp(options->path, "-") != 0;
    if (named && !options->force && status.st_uid && status.st_uid != geteuid())
        return error_new(ERROR_PERMISSION,
                         "%s belongs to user %u, who is neither you nor root; use -f to read it",
                         recording->name, status.st_uid);
    if (S_ISFIFO(status.st_mode))
        fcntl(recording->fd, F_SETPIPE_SZ, PIPE_CAPACITY); /* only for speed, so it may fail */
    return NULL;
}

static int open_unlinked_file(void)
{
    const char *directories[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < COUNT_OF(directories); i++) {
        int fd = directories[i] ? open(directories[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600) : -1;
        if (fd >= 0)
            return fd;
    }
    return memfd_create("recording", MFD_CLOEXEC);
}

/* Copies `start`, which was already read, and the rest of the pipe to a file that takes its place.
 */
static struct error *spool(struct recording *recording, const uint8_t *start, size_t size)
{
    static const char name[] = "a temporary copy of the pipe (see $TMPDIR)";
    AUTO(fd) int fd = open_unlinked_file();
    if (fd < 0)
        return error_errno(errno, "cannot create %s", name);
    TRY_ALLOC(VEC_RESERVE(&recording->scratch, SPOOL_CHUNK));
    for (recording->file_size = 0; size; start = recording->scratch.items) {
        TRY(file_write_all(fd, name, start, size));
        recording->file_size += size;
        TRY(source_read_some(recording, recording->scratch.items, SPOOL_CHUNK, &size));
    }
    close(recording->fd);
    recording->fd = take_fd(&fd);
    recording->seekable = true;
    return NULL;
}

static struct error *read_start(const struct recording *recording, uint8_t *start, size_t *size)
{
    if (recording->seekable)
        return source_read_at(recording, 0, start, PIPE_HEADER_SIZE, size);
    for (size_t got = 1; got && *size < PIPE_HEADER_SIZE; *size += got)
        TRY(source_read_some(recording, start + *size, PIPE_HEADER_SIZE - *size, &got));
    return NULL;
}

static struct error *identify(struct recording *recording, const uint8_t *start, size_t size)
{
    struct recording_storage *storage = &recording->catalog.header.storage;
    if (!size)
        return error_new(ERROR_FORMAT, "%s is empty, so it is not a recording", recording->name);
    struct cursor in = cursor_over(start, size);
    uint64_t magic = cursor_u64(&in);
    uint64_t header_size = cursor_u64(&in);
    bool version_1 = !memcmp(start, FILE_MAGIC_V1, sizeof magic);
    if (!version_1 && magic != FILE_MAGIC && magic != __builtin_bswap64(FILE_MAGIC))
        return error_new(ERROR_FORMAT,
                         "%s is not a recording: it does not start like a perf.data file",
                         recording->name);
    if (in.overrun)
        return error_new(ERROR_FORMAT, "%s is cut short inside its header", recording->name);
    storage->first_version = version_1;
    /* The first magic reads the same in both byte orders. */
    storage->swapped = version_1 ? header_size > UINT32_MAX : magic != FILE_MAGIC;
    storage->pipe_format =
        (storage->swapped ? __builtin_bswap64(header_size) : header_size) == PIPE_HEADER_SIZE;
    return NULL;
}

struct error *source_open(struct recording *recording, const struct recording_options *options)
{
    TRY(open_descriptor(recording, options));
    TRY(inspect(recording, options));
    uint8_t start[PIPE_HEADER_SIZE] = {0};
    size_t size = 0;
    TRY(read_start(recording, start, &size));
    TRY(identify(recording, start, size));
    bool pipe_format = recording->catalog.header.storage.pipe_format;
    if (!recording->seekable && (options->spool || !pipe_format))
        TRY(spool(recording, start, size));
    if (!pipe_format)
        return file_header_read(recording);
    recording->data_start = PIPE_HEADER_SIZE;
    recording->data_end = recording->seekable ? recording->file_size : UINT64_MAX;
    return NULL;
}
