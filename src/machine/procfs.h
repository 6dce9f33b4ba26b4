/* Reaching the files of a running process, whatever namespaces it is in. */
#pragma once

#include "perfdata/record.h"

struct process_identity {
    int32_t own_pid; /* The process has this pid inside its own namespace. */
    uint32_t user;   /* This is the effective user. */
};

/* Leaves `out` alone, and gives false, if the process has gone. */
bool procfs_identity(int32_t pid, struct process_identity *out);
/* When it was forked, on the wall clock, to within a tick; 0 if it has gone. */
uint64_t procfs_start_time(int32_t pid);

/* Returns false unless all `size` bytes were read. */
bool procfs_read_memory(int32_t pid, uint64_t address, void *buffer, size_t size);
/* Reading a page that is not would fault it in, and so hide the process's own fault. */
bool procfs_page_is_present(int32_t pid, uint64_t address);

/* These give a descriptor, or -1. */

/* Returns the process's root directory, as an O_PATH handle. */
int procfs_open_root(int32_t pid);
/* `tmp` below a root, by no link that leads out of it. */
int open_tmp_below(int root_fd);
/*
 * Returns the regular file at the mapping's path below `root_fd`, if it has its inode or build id.
 */
int open_mapped_below(int root_fd, const struct mmap_record *mmap);
/* Returns the mapped file itself, even if it is deleted or a memfd. */
int procfs_open_mapped(const struct mmap_record *mmap);

/* Returns whether `fd` has this inode, and this generation if both are known. */
bool file_has_inode(int fd, uint64_t inode, uint64_t generation);
