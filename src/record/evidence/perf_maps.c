/* Follows each process's perf map, in whichever /tmp it sees, and dates its lines. */
#include "record/evidence/gathering.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>

/* File times are coarse, and so is the start time that /proc gives. */
#define STALE_SLACK (20 * NS_PER_MS)

enum { ROOT_LIMIT = 256, SMALLEST_BUFFER = 512 };

static struct error *remember_map(struct gathering *gathering, struct root *root, int32_t own_pid,
                                  const struct map_mark *mark)
{
    struct map_mark *kept = arena_copy(&gathering->evidence.arena, mark, sizeof *mark);
    TRY_ALLOC(kept && table_put_pointer(&root->old_maps, (uint32_t)own_pid, kept));
    return NULL;
}

static struct error *remember_if_map(struct gathering *gathering, struct root *root,
                                     const char *name)
{
    if (fnmatch("perf-+([0-9]).map", name, FNM_EXTMATCH))
        return NULL;
    int32_t own_pid = (int32_t)strtol(name + strlen("perf-"), NULL, 10);
    AUTO(map_follower) struct map_follower follower = map_follower_for(own_pid);
    struct stat status;
    if (!map_follower_find(&follower, root->tmp_fd, &status) ||
        gathering_time_of(gathering, status.st_mtim) > gathering->started_at)
        return NULL;
    map_follower_skip(&follower, &status);
    return remember_map(gathering, root, own_pid, &follower.mark);
}

/* A process that appends to a map left by another would hide that the first lines are old. */
static struct error *remember_old_maps(struct gathering *gathering, struct root *root)
{
    DIR *folder = folder_listing(root->tmp_fd);
    if (!folder)
        return NULL;
    struct error *error = NULL;
    for (const struct dirent *entry; !error && (entry = readdir(folder));)
        error = remember_if_map(gathering, root, entry->d_name);
    closedir(folder);
    return error;
}

static uint64_t identity_of(int fd)
{
    struct stat status;
    return fd < 0 || fstat(fd, &status) ? 0 : hash_pair(status.st_dev, status.st_ino);
}

struct error *root_hold(struct gathering *gathering, int root_fd, struct root **out)
{
    AUTO(fd) int fd = root_fd;
    AUTO(fd) int tmp = open_tmp_below(fd);
    uint64_t identity = hash_pair(identity_of(fd), identity_of(tmp));
    *out = NULL;
    VEC_EACH (root, &gathering->roots)
        if ((*root)->identity == identity)
            *out = *root;
    if (*out && (*out)->fd < 0) {
        (*out)->fd = take_fd(&fd);
        (*out)->tmp_fd = take_fd(&tmp);
    }
    if (*out || gathering->roots.count >= ROOT_LIMIT)
        return NULL;
    AUTO(heap) struct root *root = malloc(sizeof *root);
    TRY_ALLOC(root && VEC_PUSH(&gathering->roots, root));
    *root = (struct root){take_fd(&fd), take_fd(&tmp), identity};
    *out = TAKE(root);
    return remember_old_maps(gathering, *out);
}

struct error *roots_close_unused(struct gathering *gathering)
{
    if (gathering->roots.count == 1)
        return NULL;
    AUTO(table) struct table needed = {0};
    TABLE_EACH (slot, &gathering->processes) {
        const struct tracked_process *process = table_slot_pointer(slot);
        TRY_ALLOC(table_put(&needed, (uint64_t)process->root->fd, true));
    }
    VEC_EACH (file, &gathering->evidence.files)
        TRY_ALLOC(table_put(&needed, (uint64_t)(*file)->root_fd, true));
    for (size_t i = 1; i < gathering->roots.count; i++) {
        struct root *root = gathering->roots.items[i];
        if (table_get(&needed, (uint64_t)root->fd))
            continue;
        fd_cleanup(&root->fd);
        fd_cleanup(&root->tmp_fd);
        root->fd = root->tmp_fd = -1;
    }
    return NULL;
}

void root_free(struct root *root)
{
    fd_cleanup(&root->fd);
    fd_cleanup(&root->tmp_fd);
    table_cleanup(&root->old_maps);
    free(root);
}

/* On first finding a map: passes over what an earlier process with this pid wrote. */
static void skip_stale_lines(struct tracked_process *process, const struct stat *status)
{
    const struct map_mark *old =
        table_get_pointer(&process->root->old_maps, (uint32_t)process->identity.own_pid);
    if (timespec_ns(status->st_mtim) + STALE_SLACK < process->born)
        map_follower_skip(&process->follower, status);
    else if (old && old->modified + (process->saw_fork ? 0 : STALE_SLACK) < process->born)
        process->follower.mark = *old;
}

static bool has_right_owner(const struct gathering *gathering, struct tracked_process *process,
                            const struct stat *status)
{
    /* It may have changed its user since it was last checked. */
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

/*
 * New lines were written since the map was last seen without them, and the last of them no earlier
 * than the mtime. Lines that waited in a buffer, or replace a whole map, may be as old as the lines
 * before them.
 */
static void date_lines(const struct gathering *gathering, struct tracked_process *process,
                       const struct stat *status, uint64_t absent_at, size_t first)
{
    uint64_t now = gathering_now(gathering);
    uint64_t modified = MIN(gathering_time_of(gathering, status->st_mtim), now);
    uint64_t since = MAX(MAX(modified, absent_at), process->map_read_at + 1);
    uint64_t latest = MAX(since, MIN(modified + file_time_lag(), now));
    if (!process->map_read_at && modified + STALE_SLACK < gathering->started_at)
        since = latest = SINCE_BEFORE_RECORDING;
    bool is_late = process->map_is_buffered || process->follower.was_rewritten;
    uint64_t earliest = MIN(is_late ? process->map_read_at : absent_at, since);
    jit_entry_vec *entries = &process->map->entries;
    for (size_t i = first; i < entries->count; i++) {
        struct jit_entry *entry = &entries->items[i];
        entry->since = since;
        entry->margin_before = is_late || i + 1 < entries->count ? since - earliest : 0;
        entry->margin_after = latest - since;
    }
    if (entries->count > first)
        process->map_read_at = since;
}

static struct error *read_new_lines(struct gathering *gathering, struct tracked_process *process,
                                    const struct stat *status, uint64_t absent_at, bool is_last)
{
    if (!process->map) {
        process->map = evidence_add_jit(&gathering->evidence, process->pid,
                                        process->first_record_at, SOURCE_PERF_MAP);
        TRY_ALLOC(process->map);
    }
    size_t first = process->map->entries.count;
    struct map_reading reading = {&process->map->names, &process->map->entries, .is_last = is_last};
    TRY(map_follower_read(&process->follower, status, &reading));
    /* A full buffer is written out in the middle of a line, and the rest comes much later. */
    uint64_t size = (uint64_t)status->st_size;
    struct stat later;
    process->map_is_buffered |=
        size % SMALLEST_BUFFER == 0 && process->follower.mark.offset < size &&
        !fstat(process->follower.fd, &later) && later.st_size == status->st_size;
    date_lines(gathering, process, status, absent_at, first);
    return NULL;
}

struct error *gather_perf_map(struct gathering *gathering, struct tracked_process *process,
                              bool is_last)
{
    struct map_follower *follower = &process->follower;
    bool is_first = follower->fd < 0;
    if (is_first)
        *follower = map_follower_for(process->identity.own_pid);
    uint64_t absent_at = process->map_checked_at;
    process->map_checked_at = gathering_now(gathering);
    struct stat status;
    if (!map_follower_find(follower, process->root->tmp_fd, &status))
        return NULL;
    if (is_first)
        skip_stale_lines(process, &status);
    bool has_unfinished_line = follower->mark.offset < (uint64_t)status.st_size;
    if ((map_follower_has_news(follower, &status) || (is_last && has_unfinished_line)) &&
        has_right_owner(gathering, process, &status))
        TRY(read_new_lines(gathering, process, &status, absent_at, is_last));
    return is_last
               ? remember_map(gathering, process->root, process->identity.own_pid, &follower->mark)
               : NULL;
}
