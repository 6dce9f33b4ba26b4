/* Reading files that untrusted input names, and replacing files safely. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <dirent.h>

/* Opens a regular file to read. A FIFO or a device is refused without being opened. */
struct error *file_open_regular(const char *path, int *fd);
/* Does the same, but `path` and every link in it stay below the directory `root_fd`. */
struct error *file_open_beneath(int root_fd, const char *path, int *fd);
/* Returns an O_PATH handle of a file of any kind below `root_fd`, or -1 with errno set. */
int file_locate_beneath(int root_fd, const char *path);

/* Appends the rest of `fd` to `contents`. A NUL that is not counted follows. Works on /proc. */
struct error *file_read_fd(int fd, const char *name, size_t limit, byte_vec *contents);
struct error *file_read(const char *path, size_t limit, byte_vec *contents);
/*
 * Reads the first line of a small file, as in /proc and /sys. Returns false if it cannot be read.
 */
bool file_read_line(const char *path, char *line, size_t size);
/* Writes all of `data`, or returns false with errno set. */
bool file_try_write(int fd, const void *data, size_t size);
struct error *file_write_all(int fd, const char *name, const void *data, size_t size);

/* Returns what follows the last slash, or all of `path` if nothing does. */
static inline const char *path_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* A whole file, mapped. A zeroed view is empty. */
struct file_view {
    const uint8_t *data;
    size_t size;
};

struct error *file_view_open(struct file_view *view, const char *path);
struct error *file_view_of_fd(struct file_view *view, int fd, const char *name);
void file_view_cleanup(struct file_view *view);

/*
 * An output that takes the place of `path` only when it is committed, so a failure leaves the
 * earlier file whole. "-" is standard output; a device or a FIFO is written directly.
 */
struct file_draft {
    int fd;
    char *path, *temporary, *old;
};

/* Refuses a `path` that is one of the `inputs`. A zeroed draft is safe to clean up. */
struct error *file_draft_open(struct file_draft *draft, const char *path, unsigned mode,
                              const char *const *inputs, size_t input_count);
/* Has the commit rename the earlier file to PATH.old. It fails if that name is `input`. */
struct error *file_draft_keep_old(struct file_draft *draft, const char *input);
struct error *file_draft_commit(struct file_draft *draft);
void file_draft_cleanup(struct file_draft *draft);

/* Returns a listing of an open directory, which stays open, or NULL if it cannot be read. */
DIR *folder_listing(int folder_fd);
