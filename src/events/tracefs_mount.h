/* The tracefs that is mounted, or else a mount of it that no other process sees. */
#pragma once

#include "base/error.h"

/* A zeroed one is safe to clean up. It must not be moved. */
struct tracefs_mount {
    const char *path;
    int fd;
    char own_path[sizeof "/proc/self/fd/2147483647"];
};

/* Making a mount takes CAP_SYS_ADMIN. Without that, the error is tracefs_root's. */
struct error *tracefs_mount_find(struct tracefs_mount *mount);
void tracefs_mount_cleanup(struct tracefs_mount *mount);
