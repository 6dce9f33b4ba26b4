/* Holds each mapped file open from its first mapping on, so that it can be read when it is gone. */
#include "record/evidence/gathering.h"

#include "machine/vdso.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#define COPY_SIZE_LIMIT (UINT64_C(32) << 20)
#define COPY_TOTAL_LIMIT (UINT64_C(256) << 20)

enum { VDSO_SIZE_LIMIT = 1 << 20 };

static struct error *gather_vdso(struct gathering *gathering, const struct mmap_record *mmap)
{
    struct evidence *evidence = &gathering->evidence;
    struct file_key key = vdso_key(mmap->start, gathering->arch);
    if (evidence_file(evidence, &key, UINT64_MAX) || mmap->size > VDSO_SIZE_LIMIT)
        return NULL;
    struct bytes image = vdso_of_this_process();
    AUTO(heap) uint8_t *copy = NULL;
    if (!vdso_is_native(&key)) {
        TRY_ALLOC(copy = malloc(mmap->size));
        bool got = procfs_read_memory(mmap->pid, mmap->start, copy, mmap->size);
        image = (struct bytes){copy, got && !memcmp(copy, ELFMAG, SELFMAG) ? mmap->size : 0};
    }
    if (!image.size)
        return NULL;
    struct file_evidence *file = evidence_add_file(evidence, &key, 0);
    TRY_ALLOC(file && (file->image.data = arena_copy(&evidence->arena, image.data, image.size)));
    file->image.size = image.size;
    return NULL;
}

static int open_mapped(const struct gathering *gathering, const struct watched *process,
                       const struct mmap_record *mmap)
{
    int fd = procfs_open_mapped(mmap);
    if (fd < 0)
        fd = open_mapped_below(process->place->root_fd, mmap);
    return fd >= 0 ? fd : open_mapped_below(gathering->places.items[0]->root_fd, mmap);
}

/* Package managers replace files; compilers and `cp` write over them, which a descriptor sees. */
static bool may_be_overwritten(const char *path)
{
    return fnmatch("/@(usr|lib*|bin|sbin|nix|snap)/*", path, FNM_EXTMATCH) != 0;
}

/* A private copy of `fd`, or -1. */
static int copy_of(struct gathering *gathering, int fd, uint64_t size)
{
    if (size > COPY_SIZE_LIMIT || gathering->copied_bytes + size > COPY_TOTAL_LIMIT)
        return -1;
    AUTO(fd) int copy = memfd_create("locus-mapped-file", MFD_CLOEXEC);
    off_t offset = 0;
    if (copy < 0 || sendfile(copy, fd, &offset, size) != (ssize_t)size)
        return -1;
    gathering->copied_bytes += size;
    return take_fd(&copy);
}

static bool is_unchanged(const struct file_evidence *file, const struct stat *status)
{
    return file->size == (uint64_t)status->st_size &&
           file->modified == timespec_ns(status->st_mtim);
}

static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* A file's mtime can be set to anything, so a change is believed only if its ctime agrees. */
static bool was_written_after(const struct gathering *gathering, const struct stat *status,
                              uint64_t time)
{
    uint64_t modified = gathering_time_of(gathering, status->st_mtim);
    return time && modified > time && modified <= gathering_now(gathering) &&
           timespec_ns(status->st_ctim) >= timespec_ns(status->st_mtim);
}

static void hold_content(struct gathering *gathering, struct file_evidence *file, int *fd,
                         uint64_t time)
{
    AUTO(fd) int copy = -1;
    if (file->state == FILE_IS_ELF && may_be_overwritten(file->key.path))
        copy = copy_of(gathering, *fd, file->size);
    struct stat status;
    bool steady = !fstat(*fd, &status) && is_unchanged(file, &status) &&
                  !was_written_after(gathering, &status, time);
    if (file->state == FILE_IS_ELF && !steady) {
        file->state = FILE_WAS_CHANGED;
        return;
    }
    /* Of other files, only a jitdump is ever read. */
    if (file->state != FILE_IS_ELF && !is_jitdump_path(file->key.path))
        return;
    if (gathering->held_files++ >= gathering->held_file_limit)
        return;
    file->is_copy = copy >= 0;
    file->fd = take_fd(file->is_copy ? &copy : fd);
}

/* Whether a file that is already known has been left as it was. */
static bool is_surely_the_same(const struct file_evidence *known)
{
    struct stat status;
    if (known->state == FILE_IS_OTHER && known->fd >= 0)
        return true;
    return known->fd >= 0 && !known->is_copy && !fstat(known->fd, &status) &&
           is_unchanged(known, &status);
}

struct error *gather_file(struct gathering *gathering, struct watched *process,
                          const struct mmap_record *mmap, uint64_t time)
{
    if (!strcmp(mmap->path, VDSO_PATH))
        return gather_vdso(gathering, mmap);
    if (!mmap->inode || mmap->path[0] != '/')
        return NULL;
    struct file_key key = file_key_of(mmap);
    struct file_evidence *known = evidence_file(&gathering->evidence, &key, UINT64_MAX);
    if (known && is_surely_the_same(known))
        return NULL;
    AUTO(fd) int fd = open_mapped(gathering, process, mmap);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return NULL;
    enum file_state state = is_elf(fd) ? FILE_IS_ELF : FILE_IS_OTHER;
    /* If it was rewritten after this mapping too, the mapping is of the content already known. */
    if (known && known->state == state &&
        (state == FILE_IS_OTHER || is_unchanged(known, &status) ||
         was_written_after(gathering, &status, time)))
        return NULL;
    if (known && known->state == FILE_WAS_CHANGED && was_written_after(gathering, &status, time))
        return NULL;
    uint64_t since = known ? MIN(time, gathering_time_of(gathering, status.st_ctim)) : 0;
    struct file_evidence *file = evidence_add_file(&gathering->evidence, &key, since);
    TRY_ALLOC(file);
    file->state = state;
    file->size = (uint64_t)status.st_size;
    file->modified = timespec_ns(status.st_mtim);
    if (process->place != gathering->places.items[0])
        file->root_fd = process->place->root_fd;
    hold_content(gathering, file, &fd, time);
    return NULL;
}
