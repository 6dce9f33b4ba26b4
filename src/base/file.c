#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

/* `handle` is an O_PATH descriptor, which names a file without running its driver's open. */
static struct error *reopen_if_regular(int handle, int directory, const char *path, int *fd)
{
    struct stat wanted;
    if (handle < 0 || fstat(handle, &wanted))
        return error_errno(errno, "%s", path);
    if (!S_ISREG(wanted.st_mode))
        return error_new(ERROR_FORMAT, "%s is not a regular file", path);
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    AUTO(fd) int opened = open(link, flags);
    if (opened < 0 && errno == ENOENT) /* /proc is not mounted */
        opened = openat(directory, path, flags);
    struct stat got;
    if (opened < 0 || fstat(opened, &got))
        return error_errno(errno, "%s", path);
    if (got.st_dev != wanted.st_dev || got.st_ino != wanted.st_ino)
        return error_new(ERROR_FORMAT, "%s was replaced while it was being opened", path);
    *fd = take_fd(&opened);
    return NULL;
}

struct error *file_open_regular(const char *path, int *fd)
{
    AUTO(fd) int handle = open(path, O_PATH | O_CLOEXEC);
    return reopen_if_regular(handle, AT_FDCWD, path, fd);
}

/* For kernels without openat2: follows no link at all. */
static int walk_without_links(int root_fd, const char *path)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    int at = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    char *rest = NULL;
    for (char *part = strtok_r(copy, "/", &rest); part && at >= 0;
         part = strtok_r(NULL, "/", &rest)) {
        errno = EXDEV;
        int next = strcmp(part, "..") != 0 ? openat(at, part, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
        int saved = errno;
        close(at);
        errno = saved;
        at = next;
    }
    return at;
}

int file_locate_beneath(int root_fd, const char *path)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    if (handle < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return walk_without_links(root_fd, path);
    return handle;
}

struct error *file_open_beneath(int root_fd, const char *path, int *fd)
{
    AUTO(fd) int handle = file_locate_beneath(root_fd, path);
    return reopen_if_regular(handle, root_fd, path, fd);
}

struct error *file_read_fd(int fd, const char *name, size_t limit, byte_vec *contents)
{
    size_t start = contents->count;
    for (;;) {
        TRY_ALLOC(VEC_RESERVE(contents, contents->count + 16384));
        contents->items[contents->count] = 0;
        ssize_t got =
            read(fd, contents->items + contents->count, contents->capacity - contents->count - 1);
        if (got == 0)
            return NULL;
        if (got < 0 && errno != EINTR)
            return error_errno(errno, "cannot read %s", name);
        contents->count += (size_t)MAX(got, 0);
        if (contents->count - start > limit)
            return error_new(ERROR_LIMIT, "%s is over the limit of %zu bytes", name, limit);
    }
}

struct error *file_read(const char *path, size_t limit, byte_vec *contents)
{
    AUTO(fd) int fd = -1;
    TRY(file_open_regular(path, &fd));
    return file_read_fd(fd, path, limit, contents);
}

bool file_read_line(const char *path, char *line, size_t size)
{
    AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t got = fd < 0 ? -1 : read(fd, line, size - 1);
    line[MAX(got, 0)] = 0;
    line[strcspn(line, "\n")] = 0;
    return got >= 0;
}

bool file_try_write(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const uint8_t *)data + done, size - done);
        /* Whoever shares the descriptor may have made it non-blocking, as Node.js does. */
        if (wrote < 0 && errno == EAGAIN)
            wrote = poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1) < 0 ? -1 : 0;
        if (wrote < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(wrote, 0);
    }
    return true;
}

struct error *file_write_all(int fd, const char *name, const void *data, size_t size)
{
    return file_try_write(fd, data, size) ? NULL : error_errno(errno, "cannot write %s", name);
}

struct error *file_view_open(struct file_view *view, const char *path)
{
    AUTO(fd) int fd = -1;
    TRY(file_open_regular(path, &fd));
    return file_view_of_fd(view, fd, path);
}

struct error *file_view_of_fd(struct file_view *view, int fd, const char *name)
{
    *view = (struct file_view){0};
    struct stat status;
    if (fstat(fd, &status))
        return error_errno(errno, "%s", name);
    if (status.st_size == 0)
        return NULL;
    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (data == MAP_FAILED)
        return error_errno(errno, "cannot map %s", name);
    *view = (struct file_view){data, (size_t)status.st_size};
    return NULL;
}

void file_view_cleanup(struct file_view *view)
{
    if (view->data)
        munmap((void *)view->data, view->size);
    *view = (struct file_view){0};
}

static struct error *refuse_inputs(const char *path, const struct stat *output,
                                   const char *const *inputs, size_t input_count)
{
    for (size_t i = 0; i < input_count; i++) {
        struct stat input;
        int failed = strcmp(inputs[i], "-") != 0 ? stat(inputs[i], &input) : fstat(0, &input);
        if (!failed && input.st_dev == output->st_dev && input.st_ino == output->st_ino)
            return error_new(ERROR_USAGE, "%s is also an input; choose another output", path);
    }
    return NULL;
}

static struct error *open_temporary(struct file_draft *draft, unsigned mode)
{
    for (unsigned attempt = 0;; attempt++) {
        char *name = NULL;
        TRY_ALLOC(asprintf(&name, "%s.%d-%u.part", draft->path, getpid(), attempt) >= 0);
        draft->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (draft->fd >= 0) {
            draft->temporary = name;
            return NULL;
        }
        int cause = errno;
        free(name);
        if (cause != EEXIST || attempt == 100)
            return error_errno(cause, "cannot create %s", draft->path);
    }
}

struct error *file_draft_open(struct file_draft *draft, const char *path, unsigned mode,
                              const char *const *inputs, size_t input_count)
{
    *draft = (struct file_draft){.fd = -1};
    bool is_stdout = !strcmp(path, "-");
    struct stat status;
    bool exists = !(is_stdout ? fstat(STDOUT_FILENO, &status) : stat(path, &status));
    bool is_file = exists && S_ISREG(status.st_mode);
    if (is_file)
        TRY(refuse_inputs(path, &status, inputs, input_count));
    /* Through a link, it is the link's target that is replaced. */
    draft->path = is_file && !is_stdout ? realpath(path, NULL) : NULL;
    if (!draft->path)
        TRY_ALLOC(draft->path = strdup(is_stdout ? "standard output" : path));
    if (!is_stdout && (is_file || !exists))
        return open_temporary(draft, mode);
    draft->fd =
        is_stdout ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
    return draft->fd < 0 ? error_errno(errno, "cannot open %s", draft->path) : NULL;
}

struct error *file_draft_keep_old(struct file_draft *draft, const char *input)
{
    char *old = NULL;
    TRY_ALLOC(asprintf(&old, "%s.old", draft->path) >= 0);
    draft->old = old;
    struct stat status;
    return stat(old, &status) ? NULL : refuse_inputs(old, &status, &input, 1);
}

struct error *file_draft_commit(struct file_draft *draft)
{
    if (draft->old && rename(draft->path, draft->old) && errno != ENOENT)
        return error_errno(errno, "cannot rename %s to %s", draft->path, draft->old);
    if (close(take_fd(&draft->fd)) || (draft->temporary && rename(draft->temporary, draft->path)))
        return error_errno(errno, "cannot write %s", draft->path);
    free(TAKE(draft->temporary));
    return NULL;
}

void file_draft_cleanup(struct file_draft *draft)
{
    if (draft->path)
        fd_cleanup(&draft->fd);
    if (draft->temporary)
        unlink(draft->temporary);
    free(draft->path);
    free(draft->temporary);
    free(draft->old);
    *draft = (struct file_draft){0};
}

DIR *folder_listing(int folder_fd)
{
    AUTO(fd) int fd = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        take_fd(&fd);
    return listing;
}
