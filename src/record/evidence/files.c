/*
 * Holds each mapped file open from its first mapping on, so that it can be read when it is gone. A
 * content stands for the mappings from its last change until it was last seen. In between two
 * contents, the file counts as changed.
 */
#include "record/evidence/gathering.h"

#include "machine/vdso.h"

#include <elf.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/sysmacros.h>

#define COPY_SIZE_LIMIT (UINT64_C(32) << 20)
#define COPY_TOTAL_LIMIT (UINT64_C(256) << 20)

enum { VDSO_SIZE_LIMIT = 1 << 20 };

/* A mapped file that has just been opened. */
struct opened {
    int fd;
    struct stat status;
    uint64_t checked_at;  /* It had that status at this time or later. */
    bool is_from_process; /* The process that mapped it was still there. */
    struct file_key key;
    struct zip_member member;
    enum file_state state;
};

static void opened_cleanup(const struct opened *opened)
{
    fd_cleanup(&opened->fd);
}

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

static bool is_elf(int fd)
{
    char magic[SELFMAG];
    return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* Leaves `out->fd` at -1 if the file cannot be had. */
static struct error *open_mapped(struct gathering *gathering, const struct tracked_process *process,
                                 const struct mmap_record *mmap, struct opened *out)
{
    out->checked_at = gathering_now(gathering);
    AUTO(fd) int fd = procfs_open_mapped(mmap);
    out->is_from_process = fd >= 0;
    if (fd < 0)
        fd = open_mapped_below(process->root->fd, mmap);
    if (fd < 0)
        fd = open_mapped_below(gathering->roots.items[0]->fd, mmap);
    if (fd < 0 || fstat(fd, &out->status))
        return NULL;
    out->key = mmap->inode ? file_key_of(mmap)
                           : (struct file_key){mmap->path, major(out->status.st_dev),
                                               minor(out->status.st_dev), out->status.st_ino};
    out->state = is_elf(fd) ? FILE_IS_ELF : FILE_IS_OTHER;
    if (out->state != FILE_IS_ELF && mmap->offset)
        TRY(zip_find_elf_in_file(fd, mmap->offset, &gathering->evidence.arena, &out->member));
    if (out->member.size)
        out->state = FILE_IS_ELF;
    out->fd = take_fd(&fd);
    return NULL;
}

/* Package managers replace files; compilers and `cp` write over them, which a descriptor sees. */
static bool may_be_overwritten(const char *path)
{
    return fnmatch("/@(usr|lib*|bin|sbin|nix|snap)/*", path, FNM_EXTMATCH) != 0;
}

/* Returns a private copy of `fd`, or -1. */
static int copy_of(const struct evidence *evidence, int fd, uint64_t size)
{
    if (size > COPY_SIZE_LIMIT || evidence->copied_bytes + size > COPY_TOTAL_LIMIT)
        return -1;
    AUTO(fd) int copy = memfd_create("locus-mapped-file", MFD_CLOEXEC);
    off_t offset = 0;
    if (copy < 0 || sendfile(copy, fd, &offset, size) != (ssize_t)size)
        return -1;
    return take_fd(&copy);
}

static bool is_unchanged(const struct file_evidence *file, const struct stat *status)
{
    return file->size == (uint64_t)status->st_size &&
           file->modified == timespec_ns(status->st_mtim);
}

static bool is_on_our_root_mount(int fd)
{
    struct statx file = {0};
    struct statx root = {0};
    return !statx(fd, "", AT_EMPTY_PATH, STATX_MNT_ID, &file) &&
           !statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root) && file.stx_mnt_id == root.stx_mnt_id &&
           file.stx_dev_major == root.stx_dev_major && file.stx_dev_minor == root.stx_dev_minor;
}

/* Reads the build id, and keeps the file or a copy. `wanted` is the mapping's build id. */
static struct error *hold_content(struct gathering *gathering, struct file_evidence *file,
                                  struct opened *opened, const struct build_id *wanted)
{
    struct evidence *evidence = &gathering->evidence;
    AUTO(fd) int copy = -1;
    if (file->state == FILE_IS_ELF) {
        if (may_be_overwritten(file->key.path))
            copy = copy_of(evidence, opened->fd, file->size);
        struct build_id id = {0};
        TRY(elf_read_build_id(copy >= 0 ? copy : opened->fd, &file->member, &id));
        struct stat status;
        if (fstat(opened->fd, &status) || !is_unchanged(file, &status) ||
            (wanted->size && !build_id_matches(wanted, &id))) {
            file->state = FILE_WAS_CHANGED;
            return NULL;
        }
        file->build_id = id;
    } else if (!is_jitdump_path(file->key.path)) {
        return NULL; /* Of other files, only a jitdump is ever read. */
    }
    if (evidence->held_files >= gathering->held_file_limit)
        return NULL;
    file->is_copy = copy >= 0;
    file->pins_mount |= !file->is_copy && !is_on_our_root_mount(opened->fd);
    file->fd = take_fd(file->is_copy ? &copy : &opened->fd);
    evidence->held_files++;
    evidence->copied_bytes += file->is_copy ? file->size : 0;
    return NULL;
}

/* Returns the time from which the file is known to have had its content, or 0 for all along. */
static uint64_t content_since(const struct gathering *gathering, const struct opened *opened,
                              bool has_changed, uint64_t mapped_at)
{
    /* An mtime can be set to anything, but a ctime also tells of a rename or a deletion. */
    uint64_t changed = gathering_time_of(gathering, opened->status.st_ctim);
    uint64_t modified = gathering_time_of(gathering, opened->status.st_mtim);
    if (!has_changed && (opened->is_from_process || !opened->status.st_nlink))
        changed = MIN(changed, modified);
    /* A time in the future is from another machine's clock. */
    if (changed < gathering->started_at || changed > gathering_now(gathering))
        return 0;
    /* A process that still runs has this content in its memory, whatever it had at first. */
    if (opened->is_from_process && mapped_at >= changed)
        return MIN(mapped_at, changed + file_time_lag());
    return changed + file_time_lag();
}

/* Says that nothing is known of the file from `since` on. */
static struct error *add_gap(struct evidence *evidence, const struct file_key *key,
                             const struct zip_member *member, uint64_t since)
{
    struct file_evidence *gap = evidence_add_file(evidence, key, since);
    TRY_ALLOC(gap);
    gap->state = FILE_WAS_CHANGED;
    gap->member = *member;
    gap->checked_at = since;
    return NULL;
}

static struct error *add_content(struct gathering *gathering, const struct tracked_process *process,
                                 const struct mmap_record *mmap, uint64_t time,
                                 struct opened *opened, const struct file_evidence *previous)
{
    struct evidence *evidence = &gathering->evidence;
    uint64_t unknown_from = previous ? previous->checked_at + 1 : 0;
    uint64_t since = unknown_from;
    bool is_new = !previous || !is_unchanged(previous, &opened->status);
    if (is_new && (previous || opened->state == FILE_IS_ELF))
        since = MAX(since, content_since(gathering, opened, previous, time));
    if (since > unknown_from)
        TRY(add_gap(evidence, &opened->key, &opened->member, unknown_from));
    struct file_evidence *file = evidence_add_file(evidence, &opened->key, since);
    TRY_ALLOC(file);
    file->state = opened->state;
    file->member = opened->member;
    file->size = (uint64_t)opened->status.st_size;
    file->modified = timespec_ns(opened->status.st_mtim);
    file->checked_at = opened->checked_at;
    file->pins_mount = process->root != gathering->roots.items[0];
    file->root_fd = file->pins_mount ? process->root->fd : -1;
    return hold_content(gathering, file, opened, &mmap->build_id);
}

/* Returns whether the held file shows, with no need to open it again, what was mapped at `time`. */
static bool is_still_held(const struct gathering *gathering, struct file_evidence *known,
                          uint64_t time)
{
    if (known->since <= time && time <= known->checked_at && known->state != FILE_WAS_CHANGED)
        return true;
    uint64_t now = gathering_now(gathering);
    struct stat status;
    if (known->fd < 0 || known->is_copy || fstat(known->fd, &status) ||
        (known->state != FILE_IS_OTHER && !is_unchanged(known, &status)))
        return false;
    known->checked_at = now;
    return true;
}

static bool has_same_content(const struct file_evidence *known, const struct opened *opened,
                             const struct build_id *wanted)
{
    if (known->state != opened->state || known->is_released)
        return false;
    return known->state == FILE_IS_OTHER ||
           (is_unchanged(known, &opened->status) &&
            (!wanted->size || build_id_matches(wanted, &known->build_id)));
}

/* The file is gone or has changed, and may have been overwritten before it was mapped again. */
static struct error *note_unseen_mapping(struct evidence *evidence, struct file_evidence *known,
                                         uint64_t time)
{
    known->needed_at = time;
    const struct file_evidence *latest =
        evidence_file_at(evidence, &known->key, known->member.offset, UINT64_MAX);
    if (latest->state != FILE_IS_ELF || latest->checked_at >= time)
        return NULL;
    return add_gap(evidence, &latest->key, &latest->member, latest->checked_at + 1);
}

struct error *gather_file(struct gathering *gathering, const struct tracked_process *process,
                          const struct mmap_record *mmap, uint64_t time)
{
    if (!strcmp(mmap->path, VDSO_PATH))
        return gather_vdso(gathering, mmap);
    if (!(mmap->inode || mmap->build_id.size) || mmap->path[0] != '/')
        return NULL;
    struct evidence *evidence = &gathering->evidence;
    struct file_evidence *known = NULL;
    TRY(evidence_of_mapping(evidence, mmap, UINT64_MAX, &known));
    /* Each mapping of an archive may be of another member. */
    if (known && (known->state != FILE_IS_OTHER || known->fd >= 0) &&
        is_still_held(gathering, known, time))
        return NULL;
    AUTO(opened) struct opened opened = {.fd = -1};
    TRY(open_mapped(gathering, process, mmap, &opened));
    if (opened.fd < 0)
        return known ? note_unseen_mapping(evidence, known, time) : NULL;
    known = evidence_file_at(evidence, &opened.key, mmap->offset, UINT64_MAX);
    if (known && opened.member.size && !known->member.size)
        known = NULL;
    if (!known || !has_same_content(known, &opened, &mmap->build_id))
        return add_content(gathering, process, mmap, time, &opened, known);
    known->checked_at = opened.checked_at;
    return NULL;
}
