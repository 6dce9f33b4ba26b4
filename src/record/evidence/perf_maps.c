/* Follows each process's perf map, in whichever /tmp it sees, and dates its lines. */
#include "record/evidence/gathering.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>

/* File times are coarse, and so is the start time that /proc gives. */
#define STALE_SLACK (20 * NS_PER_MS)

enum { PLACE_LIMIT = 256 };

static struct error *remember_map(struct gathering *gathering, struct place *place, int32_t own_pid,
                                  const struct map_mark *mark)
{
    struct map_mark *kept = arena_copy(&gathering->evidence.arena, mark, sizeof *mark);
    TRY_ALLOC(kept && table_put_pointer(&place->old_maps, (uint32_t)own_pid, kept));
    return NULL;
}

static struct error *remember_if_map(struct gathering *gathering, struct place *place,
                                     const char *name)
{
    if (fnmatch("perf-+([0-9]).map", name, FNM_EXTMATCH))
        return NULL;
    int32_t own_pid = (int32_t)strtol(name + strlen("perf-"), NULL, 10);
    AUTO(map_follower) struct map_follower follower = map_follower_for(own_pid);
    struct stat status;
    if (!map_follower_find(&follower, place->tmp_fd, &status) ||
        gathering_time_of(gathering, status.st_mtim) > gathering->started_at)
        return NULL;
    map_follower_skip(&follower, &status);
    return remember_map(gathering, place, own_pid, &follower.mark);
}

/* A process that appends to a map left by another would hide that the first lines are old. */
static struct error *remember_old_maps(struct gathering *gathering, struct place *place)
{
    DIR *folder = folder_listing(place->tmp_fd);
    if (!folder)
        return NULL;
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        error = remember_if_map(gathering, place, entry->d_name);
    closedir(folder);
    return error;
}

static uint64_t identity_of(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) ? 0 : hash_pair(status.st_dev, status.st_ino);
}

struct error *place_of_root(struct gathering *gathering, int root_fd, struct place **out)
{
    AUTO(fd) int root = root_fd;
    AUTO(fd) int tmp = open_tmp_below(root);
    uint64_t identity = hash_pair(identity_of(root), identity_of(tmp));
    *out = NULL;
    VEC_EACH (place, &gathering->places)
        if ((*place)->identity == identity)
            *out = *place;
    if (*out || gathering->places.count >= PLACE_LIMIT)
        return NULL;
    AUTO(heap) struct place *place = malloc(sizeof *place);
    TRY_ALLOC(place && VEC_PUSH(&gathering->places, place));
    *place = (struct place){take_fd(&root), take_fd(&tmp), identity};
    *out = TAKE(place);
    return remember_old_maps(gathering, *out);
}

void place_free(struct place *place)
{
    fd_cleanup(&place->root_fd);
    fd_cleanup(&place->tmp_fd);
    table_cleanup(&place->old_maps);
    free(place);
}

/* On first finding a map: passes over what an earlier process with this pid wrote. */
static void skip_stale_lines(struct watched *process, const struct stat *status)
{
    const struct map_mark *old =
        table_get_pointer(&process->place->old_maps, (uint32_t)process->identity.own_pid);
    if (timespec_ns(status->st_mtim) + STALE_SLACK < process->born)
        map_follower_skip(&process->follower, status);
    else if (old && old->modified + (process->saw_fork ? 0 : STALE_SLACK) < process->born)
        process->follower.mark = *old;
}

static bool has_right_owner(const struct gathering *gathering, struct watched *process,
                            const struct stat *status)
{
    /* It may have changed its user since it was last looked at. */
    if (status->st_uid && status->st_uid != process->identity.user)
        procfs_identity(process->pid, &process->identity);
    if (!status->st_uid || status->st_uid == process->identity.user)
        return true;
    if (!process->map_refused)
        note(gathering->notes, NOTE_WARNING,
             "/tmp/%s belongs to user %u, but process %d runs as user %u, so it is not used.",
             process->follower.name, status->st_uid, process->pid, process->identity.user);
    process->map_refused = true;
    return false;
}

static struct error *read_new_lines(struct gathering *gathering, struct watched *process,
                                    const struct stat *status, bool is_last)
{
    if (!process->map) {
        process->map = evidence_add_jit(&gathering->evidence, process->pid, process->first_heard,
                                        SOURCE_PERF_MAP);
        TRY_ALLOC(process->map);
    }
    /* The mtime dates the last line better than the moment at which we happened to look. */
    uint64_t written = MIN(gathering_time_of(gathering, status->st_mtim), gathering_now(gathering));
    uint64_t since = MAX(written, process->map_read_at + 1);
    if (!process->map_read_at && written + STALE_SLACK < gathering->started_at)
        since = SINCE_BEFORE_RECORDING;
    process->map_read_at = since;
    struct map_reading reading = {&process->map->names, &process->map->entries, since, is_last};
    return map_follower_read(&process->follower, status, &reading);
}

struct error *gather_perf_map(struct gathering *gathering, struct watched *process, bool is_last)
{
    struct map_follower *follower = &process->follower;
    bool is_first = follower->fd < 0;
    if (is_first)
        *follower = map_follower_for(process->identity.own_pid);
    struct stat status;
    if (!map_follower_find(follower, process->place->tmp_fd, &status))
        return NULL;
    if (is_first)
        skip_stale_lines(process, &status);
    bool has_unfinished_line = follower->mark.offset < (uint64_t)status.st_size;
    if ((map_follower_has_news(follower, &status) || (is_last && has_unfinished_line)) &&
        has_right_owner(gathering, process, &status))
        TRY(read_new_lines(gathering, process, &status, is_last));
    return is_last
               ? remember_map(gathering, process->place, process->identity.own_pid, &follower->mark)
               : NULL;
}
