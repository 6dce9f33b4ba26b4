/* Reads a process's perf map as it grows, is rewritten or is replaced. */
#pragma once

#include "base/table.h"
#include "object/jit.h"

#include <sys/stat.h>

/* How much of a map has been dealt with, and how to know it again. */
struct map_mark {
    uint64_t inode, offset, fingerprint;
    uint64_t size, modified; /* The file had these at the last poll. */
};

struct map_follower {
    char name[32];
    int fd; /* It is -1 until the map is found, and keeps a deleted map readable. */
    struct map_mark mark;
    bool was_rewritten; /* The last read found other lines in place of those read before. */
};

struct map_follower map_follower_for(int32_t own_pid);
void map_follower_cleanup(struct map_follower *follower);

/*
 * Opens the map in `folder_fd` if it is not open yet or was replaced. `*status` is then current.
 * False if there is no map that is a regular file.
 */
bool map_follower_find(struct map_follower *follower, int folder_fd, struct stat *status);

/*
 * Adds the pid of each map in the folder. False if the list may be incomplete, as when the folder
 * has over `limit` entries.
 */
bool map_folder_list(int folder_fd, size_t limit, struct table *pids);

/* Returns whether `status` differs from that of the last read or skip. */
bool map_follower_has_news(const struct map_follower *follower, const struct stat *status);

/* Passes over all that the map holds now, as an earlier process's. */
void map_follower_skip(struct map_follower *follower, const struct stat *status);

struct map_reading {
    struct arena *arena;
    jit_entry_vec *entries;
    uint64_t since; /* The entries get this date. */
    bool is_last;   /* If so, a line without its newline is whole. */
};

/* Appends the lines that are new. A map that was rewritten is read from its start. */
struct error *map_follower_read(struct map_follower *follower, const struct stat *status,
                                const struct map_reading *reading);
