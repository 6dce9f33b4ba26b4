#include "events/cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>

/* Version 1's perf_event hierarchy if it is mounted, and otherwise the unified one. */
struct error *cgroup_open(const char *name, int *fd)
{
    char root[PATH_MAX] = "", strings[2 * PATH_MAX], path[2 * PATH_MAX];
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent entry; mounts && getmntent_r(mounts, &entry, strings, sizeof strings);)
        if ((strcmp(entry.mnt_type, "cgroup2") == 0 && !*root) ||
            (strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event")))
            snprintf(root, sizeof root, "%s", entry.mnt_dir);
    if (mounts)
        endmntent(mounts);
    if (!*root)
        return error_new(ERROR_NOT_FOUND, "-G needs the cgroup file system.\nMount it: "
                                          "sudo mount -t cgroup2 none /sys/fs/cgroup");
    snprintf(path, sizeof path, "%s/%s", root, name);
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return *fd < 0 ? error_errno(errno, "cannot open the cgroup %s", path) : NULL;
}

struct error *cgroups_assign(struct event_list *events, const char *names)
{
    char *rest = arena_string(&events->arena, names);
    TRY_ALLOC(rest);
    bool serves_all = !strchr(names, ',');
    VEC_EACH (spec, &events->specs) {
        const char *name = serves_all ? rest : strsep(&rest, ",");
        spec->cgroup = name && *name ? name : NULL;
    }
    if (rest && !serves_all)
        return error_new(ERROR_USAGE, "-G names more cgroups than there are events; repeat -e");
    return NULL;
}
