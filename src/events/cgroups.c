#include "events/cgroups.h"

#include "events/system_files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <regex.h>
#include <stdio.h>
#include <sys/stat.h>

/* Version 1's perf_event hierarchy if it is mounted, and otherwise the unified one. */
static struct error *find_root(char root[PATH_MAX])
{
    char strings[2 * PATH_MAX];
    *root = '\0';
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (struct mntent entry; mounts && getmntent_r(mounts, &entry, strings, sizeof strings);)
        if ((strcmp(entry.mnt_type, "cgroup2") == 0 && !*root) ||
            (strcmp(entry.mnt_type, "cgroup") == 0 && hasmntopt(&entry, "perf_event")))
            snprintf(root, PATH_MAX, "%s", entry.mnt_dir);
    if (mounts)
        endmntent(mounts);
    if (!*root)
        return error_new(ERROR_NOT_FOUND, "-G needs the cgroup file system.\nMount it: "
                                          "sudo mount -t cgroup2 none /sys/fs/cgroup");
    return NULL;
}

struct error *cgroup_open(const char *name, int *fd)
{
    char root[PATH_MAX], path[2 * PATH_MAX];
    TRY(find_root(root));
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

/* Appends the path of every cgroup below the root, parents first. */
static struct error *list_cgroups(struct arena *arena, string_vec *cgroups)
{
    char root[PATH_MAX];
    TRY(find_root(root));
    TRY_ALLOC(VEC_PUSH(cgroups, "/"));
    for (size_t i = 0; i < cgroups->count; i++) {
        const char *parent = arena_printf(arena, "%s/%s", root, i ? cgroups->items[i] : "");
        TRY_ALLOC(parent);
        AUTO(vec) string_vec names = {0};
        TRY(error_if_fatal(directory_list(parent, arena, &names)));
        VEC_EACH (name, &names) {
            const char *path = arena_printf(arena, "%s%s%s", parent, i ? "/" : "", *name);
            TRY_ALLOC(path);
            struct stat status;
            if (!lstat(path, &status) && S_ISDIR(status.st_mode))
                TRY_ALLOC(VEC_PUSH(cgroups, path + strlen(root) + 1));
        }
    }
    return NULL;
}

static struct error *add_once(string_vec *names, const char *name)
{
    VEC_EACH (known, names)
        if (!strcmp(*known, name))
            return NULL;
    TRY_ALLOC(VEC_PUSH(names, name));
    return NULL;
}

static struct error *add_matches(struct arena *arena, const char *pattern, string_vec *chosen)
{
    if (!strpbrk(pattern, "{}[]()|*+?^$"))
        return *pattern ? add_once(chosen, pattern) : NULL;
    AUTO(vec) string_vec all = {0};
    TRY(list_cgroups(arena, &all));
    regex_t regex;
    if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
        return error_new(ERROR_USAGE, "'%s' is not a regular expression", pattern);
    struct error *error = NULL;
    for (size_t i = 0; i < all.count && !error; i++)
        if (!regexec(&regex, all.items[i], 0, NULL, 0))
            error = add_once(chosen, all.items[i]);
    regfree(&regex);
    return error;
}

struct error *cgroups_expand(struct event_list *events, const char *patterns)
{
    char *rest = arena_string(&events->arena, patterns);
    TRY_ALLOC(rest);
    AUTO(vec) string_vec chosen = {0};
    while (rest)
        TRY(add_matches(&events->arena, strsep(&rest, ","), &chosen));
    if (!chosen.count)
        return error_new(ERROR_NOT_FOUND, "no cgroup matches '%s'", patterns);
    size_t count = events->specs.count;
    if (count * chosen.count > EVENTS_MAX)
        return error_new(ERROR_LIMIT, "%zu cgroups would need more than %d events", chosen.count,
                         EVENTS_MAX);
    TRY_ALLOC(VEC_RESIZE(&events->specs, count * chosen.count));
    for (size_t i = 0; i < events->specs.count; i++) {
        struct event_spec copy = events->specs.items[i % count];
        copy.leader += (uint32_t)(i - i % count);
        copy.cgroup = chosen.items[i / count];
        events->specs.items[i] = copy;
    }
    return NULL;
}
