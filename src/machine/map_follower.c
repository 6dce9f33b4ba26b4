#include "machine/map_follower.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#define MAP_SIZE_LIMIT (UINT64_C(4) << 30)

enum { FINGERPRINT_SIZE = 2048, PIECE_SIZE = 16 << 20 };

struct map_follower map_follower_for(int32_t own_pid)
{
    struct map_follower follower = {.fd = -1};
    snprintf(follower.name, sizeof follower.name, "perf-%d.map", own_pid);
    return follower;
}

void map_follower_cleanup(struct map_follower *follower)
{
    fd_cleanup(&follower->fd);
    follower->fd = -1;
}

bool map_follower_find(struct map_follower *follower, int folder_fd, struct stat *status)
{
    bool is_open = follower->fd >= 0 && !fstat(follower->fd, status);
    struct stat named;
    if (fstatat(folder_fd, follower->name, &named, AT_SYMLINK_NOFOLLOW) ||
        !S_ISREG(named.st_mode) ||
        (is_open && named.st_ino == status->st_ino && named.st_dev == status->st_dev))
        return is_open;
    int fd = -1;
    struct error *error = file_open_beneath(folder_fd, follower->name, &fd);
    if (error) {
        error_free(error);
        return is_open;
    }
    map_follower_cleanup(follower);
    follower->fd = fd;
    return !fstat(fd, status);
}

bool map_folder_list(int folder_fd, size_t limit, struct table *pids)
{
    DIR *folder = folder_listing(folder_fd);
    if (!folder)
        return false;
    bool is_whole = true;
    errno = 0;
    for (const struct dirent *entry; is_whole && (entry = readdir(folder));) {
        bool is_map = !strncmp(entry->d_name, "perf-", strlen("perf-"));
        is_whole =
            limit-- &&
            (!is_map || table_put(pids, strtoull(entry->d_name + strlen("perf-"), NULL, 10), true));
    }
    is_whole &= !errno;
    closedir(folder);
    return is_whole;
}

bool map_follower_has_news(const struct map_follower *follower, const struct stat *status)
{
    const struct map_mark *mark = &follower->mark;
    return mark->inode != status->st_ino || mark->size != (uint64_t)status->st_size ||
           mark->modified != timespec_ns(status->st_mtim);
}

/* Of the first and the last bytes before `end`. */
static uint64_t fingerprint(int fd, uint64_t end)
{
    uint8_t ends[2 * FINGERPRINT_SIZE];
    size_t size = MIN(end, FINGERPRINT_SIZE);
    if (pread(fd, ends, size, 0) != (ssize_t)size ||
        pread(fd, ends + size, size, (off_t)(end - size)) != (ssize_t)size)
        return 0;
    return hash_bytes(ends, 2 * size);
}

static void set_mark(struct map_follower *follower, const struct stat *status, uint64_t offset)
{
    follower->mark = (struct map_mark){status->st_ino, offset, fingerprint(follower->fd, offset),
                                       (uint64_t)status->st_size, timespec_ns(status->st_mtim)};
}

void map_follower_skip(struct map_follower *follower, const struct stat *status)
{
    set_mark(follower, status, (uint64_t)status->st_size);
}

static bool was_rewritten(const struct map_follower *follower, const struct stat *status)
{
    const struct map_mark *mark = &follower->mark;
    /*
     * An append sets the mtime before the size, so a new mtime counts only if the bytes may differ.
     */
    bool did_not_grow = (uint64_t)status->st_size <= mark->size;
    bool is_only_sampled = mark->offset > 2 * FINGERPRINT_SIZE;
    return mark->inode != status->st_ino ||
           (did_not_grow && is_only_sampled && map_follower_has_news(follower, status)) ||
           mark->fingerprint != fingerprint(follower->fd, mark->offset);
}

/*
 * Parses the whole lines of one piece and moves `*offset` past them. After the last, so is `*end`.
 */
static struct error *read_piece(int fd, uint64_t *offset, uint64_t *end,
                                const struct map_reading *reading)
{
    size_t wanted = MIN(*end - *offset, PIECE_SIZE);
    AUTO(heap) uint8_t *text = malloc(wanted);
    TRY_ALLOC(text);
    ssize_t got = pread(fd, text, wanted, (off_t)*offset);
    size_t size = (size_t)MAX(got, 0);
    bool is_final = size < PIECE_SIZE || *offset + size == *end;
    const uint8_t *newline = memrchr(text, '\n', size);
    if (is_final ? !reading->is_last : newline != NULL)
        size = newline ? (size_t)(newline - text) + 1 : 0;
    *offset += size;
    if (is_final)
        *end = *offset;
    return perf_map_parse((struct bytes){text, size}, reading->arena, reading->entries);
}

struct error *map_follower_read(struct map_follower *follower, const struct stat *status,
                                const struct map_reading *reading)
{
    uint64_t offset = was_rewritten(follower, status) ? 0 : follower->mark.offset;
    follower->was_rewritten = !offset && follower->mark.offset;
    uint64_t end = MIN((uint64_t)status->st_size, MAP_SIZE_LIMIT);
    size_t first = reading->entries->count;
    while (offset < end)
        TRY(read_piece(follower->fd, &offset, &end, reading));
    for (size_t i = first; i < reading->entries->count; i++)
        reading->entries->items[i].since = reading->since;
    set_mark(follower, status, offset);
    return NULL;
}
