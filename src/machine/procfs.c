#include "machine/procfs.h"

#include "base/clock.h"
#include "base/file.h"
#include "object/elf_image.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)

enum { PROC_PATH_SIZE = 96, STATUS_LIMIT = 1 << 20, FIELDS_FROM_STATE_TO_START = 19 };

static bool read_proc_file(int32_t pid, const char *name, byte_vec *text)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    struct error *error = file_read_fd(fd, path, STATUS_LIMIT, text);
    error_free(error);
    return !error;
}

bool procfs_identity(int32_t pid, struct process_identity *out)
{
    AUTO(vec) byte_vec text = {0};
    if (!read_proc_file(pid, "status", &text))
        return false;
    char *users = strstr((char *)text.items, "\nUid:");
    char *pids = strstr((char *)text.items, "\nNStgid:");
    if (!users)
        return false;
    users += strlen("\nUid:");
    (void)!strtoul(users, &users, 10);
    out->user = (uint32_t)strtoul(users, NULL, 10);
    out->own_pid = pid;
    if (!pids)
        return true;
    /* The innermost namespace's number comes last. */
    for (pids += strlen("\nNStgid:"); *pids == '\t';)
        out->own_pid = (int32_t)strtol(pids + 1, &pids, 10);
    return true;
}

uint64_t procfs_start_time(int32_t pid)
{
    AUTO(vec) byte_vec text = {0};
    const char *field =
        read_proc_file(pid, "stat", &text) ? strrchr((char *)text.items, ')') : NULL;
    for (int i = 0; field && i <= FIELDS_FROM_STATE_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return 0;
    uint64_t since_boot = strtoull(field, NULL, 10) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
    return clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + since_boot;
}

bool procfs_read_memory(int32_t pid, uint64_t address, void *buffer, size_t size)
{
    struct iovec here = {buffer, size};
    struct iovec there = {(void *)(uintptr_t)address, size};
    return process_vm_readv(pid, &here, 1, &there, 1, 0) == (ssize_t)size;
}

bool procfs_page_is_present(int32_t pid, uint64_t address)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/pagemap", pid);
    AUTO(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT; /* a kernel without the file cannot say that it is absent */
    uint64_t entry = 0;
    off_t offset = (off_t)(address / (uint64_t)sysconf(_SC_PAGESIZE) * sizeof entry);
    return pread(fd, &entry, sizeof entry, offset) == sizeof entry && entry & PAGEMAP_PRESENT;
}

int procfs_open_root(int32_t pid)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/root", pid);
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int open_tmp_below(int root_fd)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    int fd = openat(root_fd, "tmp", flags | O_NOFOLLOW);
    struct open_how how = {.flags = flags, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return fd >= 0 ? fd : (int)syscall(SYS_openat2, root_fd, "tmp", &how, sizeof how);
}

bool file_has_inode(int fd, uint64_t inode, uint64_t generation)
{
    struct stat status;
    if (fstat(fd, &status) || status.st_ino != inode)
        return false;
    /* Elsewhere, as through an overlay or FUSE, the number need not be the one in records. */
    struct statfs system;
    bool comparable = generation && !fstatfs(fd, &system) &&
                      (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC);
    long actual = 0;
    return !comparable || ioctl(fd, FS_IOC_GETVERSION, &actual) ||
           (uint32_t)actual == (uint32_t)generation;
}

static bool is_mapped_file(int fd, const struct mmap_record *mmap)
{
    if (!mmap->build_id.size)
        return file_has_inode(fd, mmap->inode, mmap->generation);
    struct build_id id = {0};
    error_free(elf_read_build_id(fd, &(struct zip_member){0}, &id));
    return build_id_matches(&mmap->build_id, &id);
}

static int keep_if_mapped(struct error *error, int *fd, const struct mmap_record *mmap)
{
    error_free(error);
    return !error && is_mapped_file(*fd, mmap) ? take_fd(fd) : -1;
}

int open_mapped_below(int root_fd, const struct mmap_record *mmap)
{
    AUTO(fd) int fd = -1;
    return keep_if_mapped(file_open_beneath(root_fd, mmap->path, &fd), &fd, mmap);
}

static int open_if_mapped(const char *path, const struct mmap_record *mmap)
{
    AUTO(fd) int fd = -1;
    return keep_if_mapped(file_open_regular(path, &fd), &fd, mmap);
}

/* Looks through a folder of links in /proc/PID for one to the mapped file. */
static int open_among(const char *folder, const struct mmap_record *mmap)
{
    char path[PROC_PATH_SIZE + NAME_MAX];
    int length = snprintf(path, sizeof path, "/proc/%d/%s/", mmap->pid, folder);
    DIR *links = opendir(path);
    if (!links)
        return -1;
    int fd = -1;
    for (const struct dirent *link; fd < 0 && (link = readdir(links));) {
        struct stat status;
        if (fstatat(dirfd(links), link->d_name, &status, 0) || status.st_nlink ||
            (!mmap->build_id.size && status.st_ino != mmap->inode))
            continue;
        snprintf(path + length, sizeof path - (size_t)length, "%s", link->d_name);
        fd = open_if_mapped(path, mmap);
    }
    closedir(links);
    return fd;
}

int procfs_open_mapped(const struct mmap_record *mmap)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, mmap->pid, mmap->start,
             mmap->start + mmap->size);
    int fd = open_if_mapped(path, mmap);
    if (fd >= 0)
        return fd;
    /* map_files needs a capability, and the range may have been split since. */
    AUTO(fd) int root_fd = procfs_open_root(mmap->pid);
    if (root_fd < 0)
        return -1;
    fd = open_mapped_below(root_fd, mmap);
    snprintf(path, sizeof path, "/proc/%d/exe", mmap->pid);
    fd = fd >= 0 ? fd : open_if_mapped(path, mmap);
    fd = fd >= 0 ? fd : open_among("fd", mmap);
    return fd >= 0 ? fd : open_among("map_files", mmap);
}
