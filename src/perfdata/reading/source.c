/* Where a recording's bytes come from: a file, a directory, a live pipe or a copy of a pipe. */
#include "base/file.h"
#include "base/sort.h"
#include "perfdata/format.h"
#include "perfdata/reading/packed_copy.h"
#include "perfdata/reading/stored.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

enum { PIPE_CAPACITY = 1 << 20, SPOOL_CHUNK = 256 << 10 };

struct error *source_read_at(const struct recording *recording, uint64_t offset, void *buffer,
                             size_t size, size_t *got)
{
    const struct part *part = recording->parts.items;
    part += count_at_or_below(part, recording->parts.count, sizeof *part, offset) - 1;
    offset -= part->base;
    size = offset < part->size ? MIN(size, part->size - offset) : 0;
    for (*got = 0; *got < size;) {
        ssize_t some =
            pread(part->fd, (uint8_t *)buffer + *got, size - *got, (off_t)(offset + *got));
        if (some == 0)
            return error_new(ERROR_FORMAT, "%s shrank while it was being read", recording->name);
        if (some < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", recording->name);
        *got += (size_t)MAX(some, 0);
    }
    return NULL;
}

struct error *source_read_some(struct recording *recording, void *buffer, size_t size, size_t *got)
{
    ssize_t some = 0;
    while ((some = read(recording->parts.items[0].fd, buffer, size)) < 0)
        if (errno != EINTR)
            return error_errno(errno, "cannot read %s", recording->name);
    *got = (size_t)some;
    TRY_ALLOC(!recording->is_opening || VEC_APPEND(&recording->opening, buffer, *got));
    return NULL;
}

struct error *source_peek(struct recording *recording, size_t size, struct bytes *out)
{
    const struct pass *pass = &recording->pass;
    size = MIN(size, pass->end - pass->position);
    if (size && pass->position + size <= recording->mapped.size) {
        *out = (struct bytes){recording->mapped.data + pass->position, size};
        return NULL;
    }
    byte_vec *buffer = recording->seekable ? &recording->scratch : &recording->unread;
    TRY_ALLOC(VEC_RESERVE(buffer, size + 1));
    if (recording->seekable)
        TRY(source_read_at(recording, pass->position, buffer->items, size, &buffer->count));
    for (size_t got = 1; !recording->seekable && got && buffer->count < size; buffer->count += got)
        TRY(source_read_some(recording, buffer->items + buffer->count, size - buffer->count, &got));
    *out = (struct bytes){buffer->items, MIN(size, buffer->count)};
    return NULL;
}

void source_advance(struct recording *recording, size_t size)
{
    recording->pass.position += size;
    if (!recording->seekable)
        bytes_remove_front(&recording->unread, size);
}

static struct error *open_input(const struct recording *recording,
                                const struct recording_options *options, int *fd)
{
    if (options->use_fd || !strcmp(options->path, "-"))
        *fd = fcntl(options->use_fd ? options->fd : STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    else
        *fd = open(options->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (*fd >= 0)
        return NULL;
    if (errno == ENOENT && !strcmp(options->path, "perf.data"))
        return error_new(ERROR_NOT_FOUND, "there is no perf.data here; make one with `locus "
                                          "record`, or name a recording with -i");
    /* A URL is not repeated, since it may hold a password. */
    if (errno == ENOENT && strstr(options->path, "://"))
        return error_new(ERROR_USAGE, "this needs a file; a URL serves only for the samples of "
                                      "report, flame, diff and export");
    return error_errno(errno, "cannot open %s", recording->name);
}

/* Takes `*fd`. All of the file counts as records until a header says otherwise. */
static struct error *add_part(struct recording *recording, int *fd, struct stat *status)
{
    if (fstat(*fd, status))
        return error_errno(errno, "%s", recording->name);
    struct part part = {.fd = *fd, .size = (uint64_t)status->st_size};
    /* A byte is left between parts, so that the end of one is not the start of the next. */
    if (recording->parts.count)
        part.base = VEC_LAST(&recording->parts).base + VEC_LAST(&recording->parts).size + 1;
    part.start = part.base;
    part.end = S_ISREG(status->st_mode) ? part.base + part.size : UINT64_MAX;
    TRY_ALLOC(VEC_PUSH(&recording->parts, part));
    take_fd(fd);
    return NULL;
}

/*
 * If `*fd` is a directory, it moves to `*directory`, and the file with the header takes its place.
 */
static struct error *enter_directory(const struct recording *recording, int *fd, int *directory)
{
    struct stat status;
    if (fstat(*fd, &status) || !S_ISDIR(status.st_mode))
        return NULL;
    *directory = take_fd(fd);
    struct error *error = file_open_beneath(*directory, "data", fd);
    if (error && error->errno_value == ENOENT) {
        error_free(error);
        return error_new(ERROR_FORMAT, "%s is a directory, not a recording", recording->name);
    }
    return error ? error_wrap(error, "%s", recording->name) : NULL;
}

static struct error *add_directory_parts(struct recording *recording, int directory)
{
    for (unsigned number = 0;; number++) {
        char name[32];
        snprintf(name, sizeof name, "data.%u", number);
        if (faccessat(directory, name, F_OK, 0) && errno == ENOENT)
            return NULL;
        AUTO(fd) int fd = -1;
        struct error *error = file_open_beneath(directory, name, &fd);
        if (error)
            return error_wrap(error, "%s", recording->name);
        TRY(add_part(recording, &fd, &(struct stat){0}));
    }
}

static struct error *add_first_part(struct recording *recording,
                                    const struct recording_options *options, int *fd)
{
    if (isatty(*fd))
        return error_new(ERROR_USAGE, "%s is a terminal, not a recording", recording->name);
    struct stat status = {0};
    TRY(add_part(recording, fd, &status));
    recording->seekable = S_ISREG(status.st_mode);
    recording->catalog.header.storage.modified = status.st_mtime;
    bool named = !options->use_fd && strcmp(options->path, "-") != 0;
    if (named && !options->force && status.st_uid && status.st_uid != geteuid())
        return error_new(ERROR_PERMISSION,
                         "%s belongs to user %u, who is neither you nor root; use -f to read it",
                         recording->name, status.st_uid);
    if (S_ISFIFO(status.st_mode)) /* only for speed, so it may fail */
        fcntl(recording->parts.items[0].fd, F_SETPIPE_SZ, PIPE_CAPACITY);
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

struct error *source_spool(struct recording *recording)
{
    static const char name[] = "a temporary copy of the pipe (see $TMPDIR)";
    AUTO(fd) int fd = open_unlinked_file();
    if (fd < 0)
        return error_errno(errno, "cannot create %s", name);
    TRY_ALLOC(VEC_RESERVE(&recording->scratch, SPOOL_CHUNK));
    struct part *part = recording->parts.items;
    const uint8_t *start = recording->opening.items;
    size_t size = recording->opening.count;
    recording->is_opening = false;
    for (part->size = 0; size; start = recording->scratch.items) {
        TRY(file_write_all(fd, name, start, size));
        part->size += size;
        TRY(source_read_some(recording, recording->scratch.items, SPOOL_CHUNK, &size));
    }
    close(part->fd);
    part->fd = take_fd(&fd);
    part->end = part->size;
    recording->seekable = recording->is_spooled = true;
    return NULL;
}

/* Puts an unlinked, decompressed copy in the place of a file that gzip or zstd made. */
static struct error *unpack(struct recording *recording)
{
    if (!recording->seekable)
        TRY(source_spool(recording));
    AUTO(fd) int fd = open_unlinked_file();
    if (fd < 0)
        return error_errno(errno, "cannot create a temporary file (see $TMPDIR)");
    struct part *part = recording->parts.items;
    bool is_whole = false;
    TRY(packed_copy_unpack(part->fd, recording->name, fd, &part->size, &is_whole));
    if (!is_whole)
        damage_to_header(recording, "does not decompress to its end");
    close(part->fd);
    part->fd = take_fd(&fd);
    part->end = part->size;
    return NULL;
}

struct error *recording_share_spool(const struct recording *recording, int *fd)
{
    *fd = -1;
    if (!recording->is_spooled)
        return NULL;
    int copy = recording->parts.items[0].fd;
    if (futimens(copy, (struct timespec[2]){0}) || (*fd = fcntl(copy, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(errno, "cannot read the copy of %s again", recording->name);
    return NULL;
}

static struct error *read_start(struct recording *recording, uint8_t *start, size_t *size)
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
        return error_new(
            ERROR_FORMAT, "%s is not a recording: it does not start like a perf.data file%s",
            recording->name,
            magic || recording->repairing ? "" : "; if it was one, try `locus repair`");
    if (in.overrun)
        return error_new(ERROR_FORMAT, "%s is cut short inside its header", recording->name);
    storage->first_version = version_1;
    /* The first magic reads the same in both byte orders. */
    storage->swapped = version_1 ? header_size > UINT32_MAX : magic != FILE_MAGIC;
    storage->pipe_format =
        (storage->swapped ? __builtin_bswap64(header_size) : header_size) == PIPE_HEADER_SIZE;
    return NULL;
}

/* Only for speed: what cannot be mapped is read. */
static void map_file(struct recording *recording, size_t window)
{
    const struct part *part = recording->parts.items;
    size_t size = MIN(part->end, SIZE_MAX / 8);
    if (!size || !window || !recording->seekable || recording->catalog.header.storage.swapped ||
        header_feature(&recording->catalog.header, FEATURE_COMPRESSED).data)
        return;
    /* Where address space is rationed, the analysis needs it more. */
    struct rlimit space;
    if (!getrlimit(RLIMIT_AS, &space))
        size = MIN(size, space.rlim_cur / 8);
    void *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, part->fd, 0);
    recording->map_window = window;
    if (data == MAP_FAILED)
        return;
    recording->mapped = (struct file_view){data, size};
    /* What is not yet in the page cache is then read in large pieces, which also map faster. */
    madvise(data, size, MADV_HUGEPAGE);
}

bool block_is_lasting(const struct recording *recording, const struct block *block)
{
    return (uintptr_t)block->records.data - (uintptr_t)recording->mapped.data <
               recording->mapped.size &&
           recording->mapped.size <= recording->map_window;
}

void recording_release_before(const struct recording *recording, const struct block *block,
                              size_t distance)
{
    /* A slow worker may map pages again, so now and then a sweep goes far back. */
    enum { STRIDE = 4 << 20, SWEEP = 16 * STRIDE };
    uint64_t start = (uintptr_t)block->records.data - (uintptr_t)recording->mapped.data;
    if (start >= recording->mapped.size || start < distance + STRIDE ||
        start / STRIDE == (start + block->records.size) / STRIDE)
        return;
    uint64_t end = (start - distance) / STRIDE * STRIDE;
    uint64_t size = MIN(end, end % SWEEP ? STRIDE : 2 * SWEEP);
    madvise((void *)(recording->mapped.data + end - size), size, MADV_DONTNEED);
}

struct error *source_open(struct recording *recording, const struct recording_options *options)
{
    AUTO(fd) int fd = -1;
    AUTO(fd) int directory = -1;
    TRY(open_input(recording, options, &fd));
    TRY(enter_directory(recording, &fd, &directory));
    TRY(add_first_part(recording, options, &fd));
    if (recording->rebuilds_header)
        return file_header_rebuild(recording);
    uint8_t start[PIPE_HEADER_SIZE] = {0};
    size_t size = 0;
    TRY(read_start(recording, start, &size));
    if (packed_copy_starts((struct bytes){start, size})) {
        TRY(unpack(recording));
        TRY(read_start(recording, start, &size));
    }
    TRY(identify(recording, start, size));
    bool pipe_format = recording->catalog.header.storage.pipe_format;
    if (!recording->seekable && (options->spool || !pipe_format))
        TRY(source_spool(recording));
    if (pipe_format)
        recording->parts.items[0].start = PIPE_HEADER_SIZE;
    else
        TRY(file_header_read(recording));
    map_file(recording, options->map_window);
    return directory < 0 ? NULL : add_directory_parts(recording, directory);
}
