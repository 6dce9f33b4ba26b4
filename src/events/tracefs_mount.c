#include "events/tracefs_mount.h"

#include "events/tracepoints.h"

#include <linux/mount.h>
#include <stdio.h>
#include <sys/syscall.h>

/* The mount is attached to no directory, and ends with its descriptor. */
static int mount_detached(void)
{
    AUTO(fd) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
    if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

struct error *tracefs_mount_find(struct tracefs_mount *mount)
{
    struct error *error = tracefs_root(NULL, &mount->path);
    if (!error || error->kind != ERROR_NOT_FOUND || (mount->fd = mount_detached()) < 0)
        return error;
    error_free(error);
    snprintf(mount->own_path, sizeof mount->own_path, "/proc/self/fd/%d", mount->fd);
    mount->path = mount->own_path;
    return NULL;
}

void tracefs_mount_cleanup(struct tracefs_mount *mount)
{
    if (mount->path == mount->own_path)
        close(mount->fd);
    *mount = (struct tracefs_mount){0};
}
