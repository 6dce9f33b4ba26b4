/* Writing a gzip-compressed tar archive. Members carry no owner or time, so archives repeat. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct tar {
    int fd;
    byte_vec pending; /* It waits until there is enough to keep every CPU busy. */
    const char *name;
};

/* `fd` stays the caller's, and `name` is borrowed. A zeroed tar is safe to clean up. */
struct error *tar_open(struct tar *tar, int fd, const char *name);
struct error *tar_add_file(struct tar *tar, const char *path, struct bytes contents);
struct error *tar_add_link(struct tar *tar, const char *path, const char *target);
struct error *tar_finish(struct tar *tar);
void tar_cleanup(struct tar *tar);
