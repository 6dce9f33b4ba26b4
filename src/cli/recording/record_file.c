#include "cli/recording/record_file.h"

#include "events/system_files.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { OWNER_ONLY = 0600 }; /* samples can hold stack memory and kernel addresses */

/* A device or a FIFO cannot be rewound or read back, so it gets the pipe format. */
static struct error *open_stream(struct record_file *file, const char *path)
{
    file->output.pipe_format = true;
    file->output.fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
    file->is_ours = file->output.fd >= 0;
    return file->is_ours ? NULL : error_errno(errno, "cannot write to %s", path);
}

/* If this fails, the file is only replaced sooner. */
static void shelter_older(struct record_file *file, const char *old_path)
{
    char shelter[PATH_MAX];
    struct stat status;
    if (lstat(old_path, &status) != 0 || S_ISDIR(status.st_mode) ||
        snprintf(shelter, sizeof shelter, "%s.%d", old_path, getpid()) >= (int)sizeof shelter ||
        lstat(shelter, &status) == 0)
        return;
    file->older_path = strdup(shelter);
    if (file->older_path && rename(old_path, shelter) != 0)
        free(TAKE(file->older_path));
}

static void restore_older(struct record_file *file, const char *old_path)
{
    if (file->older_path)
        rename(file->older_path, old_path);
    free(TAKE(file->older_path));
}

static struct error *move_aside(struct record_file *file, const char *path,
                                const struct stat *status)
{
    /* An empty file must not take the place of the recording before it. */
    if (S_ISREG(status->st_mode) && !status->st_size)
        return unlink(path) == 0 ? NULL : error_errno(errno, "cannot replace %s", path);
    AUTO(heap) char *old_path = NULL;
    if (asprintf(&old_path, "%s.old", path) < 0) {
        old_path = NULL;
        return error_no_memory();
    }
    shelter_older(file, old_path);
    if (rename(path, old_path) != 0) {
        struct error *error = error_errno(errno, "cannot rename %s to %s", path, old_path);
        restore_older(file, old_path);
        return error;
    }
    file->old_path = TAKE(old_path);
    return NULL;
}

/* Such a name is the system's link to a descriptor that the caller opened, and must never move. */
static bool names_descriptor(const char *path)
{
    return !fnmatch("/@(dev/std@(in|out|err)|dev/fd/+([0-9])|proc/*/fd/+([0-9]))", path,
                    FNM_EXTMATCH);
}

bool record_file_is_stdout(const char *path)
{
    return !fnmatch("@(-|/dev/stdout|/dev/fd/1|/proc/self/fd/1)", path, FNM_EXTMATCH);
}

bool record_file_is_being_written(const char *path)
{
    AUTO(fd) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) && errno == EWOULDBLOCK;
}

static struct error *create(struct record_file *file)
{
    const char *path = file->output.name;
    file->output.fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, OWNER_ONLY);
    file->is_ours = file->is_new = file->output.fd >= 0;
    if (!file->is_ours)
        return error_errno(errno, "cannot create %s", path);
    flock(file->output.fd, LOCK_EX);
    return NULL;
}

struct error *record_file_renew(struct record_file *file)
{
    close(file->output.fd);
    return create(file);
}

/* hotspot runs the recorder through pkexec, and leaves it an empty file so as to own the result. */
static bool is_left_by_invoking_user(const struct stat *status)
{
    const char *user = getenv("PKEXEC_UID") ?: getenv("SUDO_UID");
    uint64_t uid = 0;
    return S_ISREG(status->st_mode) && !status->st_size && user && number_parse(user, &uid) &&
           uid == status->st_uid;
}

struct error *record_file_open(struct record_file *file, const char *path)
{
    file->output.name = path;
    if (record_file_is_stdout(path)) {
        file->output = (struct recorder_output){STDOUT_FILENO, "standard output", true, 0};
        return isatty(STDOUT_FILENO)
                   ? error_new(ERROR_USAGE, "a recording is not text; pipe it, or use -o FILE")
                   : NULL;
    }
    struct stat status;
    if (names_descriptor(path) || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return open_stream(file, path);
    if (record_file_is_being_written(path))
        return error_new(ERROR_SYSTEM,
                         "another recorder is writing %s.\nChoose another file with -o", path);
    bool exists = lstat(path, &status) == 0;
    if (exists)
        TRY(move_aside(file, path, &status));
    struct error *error = create(file);
    /* A file system without owners refuses this, which is no reason to record nothing. */
    if (!error && exists && is_left_by_invoking_user(&status)) {
        UNUSED int refused = fchown(file->output.fd, status.st_uid, status.st_gid);
    }
    /* If another recorder has just taken the name, the earlier file stays where it went. */
    if (error && error->errno_value != EEXIST)
        record_file_withdraw(file);
    return error;
}

static void *remove_file(void *path)
{
    unlink(path);
    return NULL;
}

void record_file_confirm(struct record_file *file)
{
    if (!file->older_path || file->is_removing)
        return;
    /* Freeing gigabytes takes longer than the rings can wait. */
    file->is_removing = !pthread_create(&file->remover, NULL, remove_file, file->older_path);
    if (!file->is_removing) {
        unlink(file->older_path);
        free(TAKE(file->older_path));
    }
}

void record_file_withdraw(struct record_file *file)
{
    if (!file->old_path && file->is_new)
        unlink(file->output.name);
    if (file->old_path && rename(file->old_path, file->output.name) == 0)
        restore_older(file, file->old_path);
}

void record_file_cleanup(struct record_file *file)
{
    if (file->is_removing)
        pthread_join(file->remover, NULL);
    else if (file->older_path)
        unlink(file->older_path);
    free(file->older_path);
    if (file->is_ours)
        close(file->output.fd);
    free(file->old_path);
}
