#include "events/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>

enum { EXIT_NOT_RUN = 127, EXIT_SIGNAL_BASE = 128 };

struct workload {
    char path[PATH_MAX];
    pid_t pid;
    int channel; /* a byte lets the child go; it answers with exec's errno, or closes by exec */
    atomic_bool reaped;
    int status;
    struct rusage usage;
};

/* 0, or why the file cannot be run. */
static int check_program(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return ENOENT;
    return S_ISREG(status.st_mode) && faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0 ? 0 : EACCES;
}

static int search_path(const char *name, char path[PATH_MAX])
{
    int failure = ENOENT;
    for (const char *at = getenv("PATH") ?: "/usr/local/bin:/usr/bin:/bin";; at++) {
        int length = (int)strcspn(at, ":");
        if (snprintf(path, PATH_MAX, "%.*s/%s", length ?: 1, length ? at : ".", name) < PATH_MAX) {
            int result = check_program(path);
            if (!result)
                return 0;
            failure = result == EACCES ? EACCES : failure;
        }
        at += length;
        if (!*at)
            return failure;
    }
}

/* Done before the fork, so that a mistyped command costs no earlier recording its place. */
static struct error *find_program(const char *name, char path[PATH_MAX])
{
    int failure = ENOENT;
    if (strchr(name, '/') && snprintf(path, PATH_MAX, "%s", name) < PATH_MAX)
        failure = check_program(path);
    else if (*name)
        failure = search_path(name, path);
    if (failure == EACCES)
        return error_new(ERROR_PERMISSION, "cannot run %s: it is not an executable file", name);
    if (failure)
        return error_new(ERROR_NOT_FOUND, "cannot run %s: %s", name,
                         strchr(name, '/') ? "there is no such file" : "command not found");
    return NULL;
}

static _Noreturn void run_child(const struct workload_options *options, const char *path,
                                int channel)
{
    if (options->ignores_children)
        signal(SIGCHLD, SIG_IGN);
    prctl(PR_SET_NAME, "locus-exec");
    if (options->stdout_to_stderr)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    char go = 0;
    if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) == 1) {
        execvp(path, options->argv);
        int failure = errno;
        send(channel, &failure, sizeof failure, MSG_NOSIGNAL);
    }
    _exit(EXIT_NOT_RUN);
}

/* The kernel removes all counters from a process that runs such a file. NULL for any other. */
static const char *why_unmeasurable(const char *path)
{
    struct stat status;
    struct statvfs mount;
    if (stat(path, &status) != 0 || statvfs(path, &mount) != 0)
        return NULL;
    bool may_change_ids = !(mount.f_flag & ST_NOSUID) && !prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0);
    if (may_change_ids && status.st_mode & S_ISUID && status.st_uid != getuid())
        return "is set-user-ID";
    if (may_change_ids && status.st_mode & S_ISGID && status.st_gid != getgid())
        return "is set-group-ID";
    return faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) != 0 ? "is not readable" : NULL;
}

static bool exit_statuses_are_discarded(void)
{
    struct sigaction action;
    return sigaction(SIGCHLD, NULL, &action) == 0 &&
           (action.sa_handler == SIG_IGN || action.sa_flags & SA_NOCLDWAIT);
}

struct error *workload_prepare(const struct workload_options *options, struct workload **out)
{
    AUTO(heap) struct workload *workload = calloc(1, sizeof *workload);
    TRY_ALLOC(workload);
    if (exit_statuses_are_discarded())
        return error_new(ERROR_USAGE,
                         "cannot run %s: this process ignores SIGCHLD, so the kernel would discard "
                         "the command's exit status.\nGive SIGCHLD its default action first",
                         options->argv[0]);
    TRY(find_program(options->argv[0], workload->path));
    const char *obstacle = why_unmeasurable(workload->path);
    if (obstacle)
        note(options->notes, NOTE_WARNING,
             "%s %s, so the kernel will not let counters follow it.\n"
             "Measure a plain copy, or attach to it as root with -p. Put sudo before locus.",
             workload->path, obstacle);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_errno(errno, "cannot start %s", options->argv[0]);
    AUTO(fd) int ours = ends[0];
    AUTO(fd) int theirs = ends[1];
    workload->pid = fork();
    if (workload->pid < 0)
        return error_errno(errno, "cannot start %s", options->argv[0]);
    if (workload->pid == 0) {
        close(ours);
        run_child(options, workload->path, theirs);
    }
    workload->channel = take_fd(&ours);
    *out = TAKE(workload);
    return NULL;
}

pid_t workload_pid(const struct workload *workload)
{
    return workload->pid;
}

struct error *workload_start(struct workload *workload)
{
    AUTO(fd) int channel = take_fd(&workload->channel);
    int failure = 0;
    if (send(channel, "", 1, MSG_NOSIGNAL) != 1)
        return error_new(ERROR_SYSTEM, "%s was ended before it could start", workload->path);
    if (TEMP_FAILURE_RETRY(read(channel, &failure, sizeof failure)) <= 0)
        return NULL;
    workload_wait(workload, true);
    return error_errno(failure, "cannot run %s", workload->path);
}

bool workload_wait(struct workload *workload, bool block)
{
    /* A failure means that something else has reaped it. */
    if (!workload->reaped && TEMP_FAILURE_RETRY(wait4(workload->pid, &workload->status,
                                                      block ? 0 : WNOHANG, &workload->usage)) != 0)
        workload->reaped = true;
    return workload->reaped;
}

bool workload_is_running(struct workload *workload)
{
    return workload->channel < 0 && !workload_wait(workload, false);
}

void workload_signal(const struct workload *workload, int signal_number)
{
    if (!workload->reaped)
        kill(workload->pid, signal_number);
}

int workload_fatal_signal(const struct workload *workload)
{
    return WIFSIGNALED(workload->status) ? WTERMSIG(workload->status) : 0;
}

int workload_exit_status(const struct workload *workload)
{
    int fatal = workload_fatal_signal(workload);
    return fatal ? EXIT_SIGNAL_BASE + fatal : WEXITSTATUS(workload->status);
}

const struct rusage *workload_usage(const struct workload *workload)
{
    return &workload->usage;
}

void workload_free(struct workload *workload)
{
    if (workload && workload->channel >= 0) {
        /* Not close alone: a later child may hold a copy of the descriptor. */
        shutdown(workload->channel, SHUT_RDWR);
        close(workload->channel);
        workload_wait(workload, true);
    }
    free(workload);
}
