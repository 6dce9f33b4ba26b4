#include "cli/recording/record_series.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/service_thread.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define CENTISECOND (10 * NS_PER_MS)

struct record_series {
    struct record_file *file;
    struct series_options options;
    uint64_t last_stamp;
    char last_path[PATH_MAX];

    struct service_thread thread; /* Its lock guards the rest. */
    VEC(char *) paths;            /* These files are kept, the oldest first. */
    size_t handled;               /* So many of them have been given to the command. */
    bool is_busy;                 /* It has not finished with the last of those. */
};

static struct error *run_command(const char *command, char *path)
{
    AUTO(heap) char *script = NULL;
    TRY_ALLOC(asprintf(&script, "%s \"$1\"", command) >= 0 || (script = NULL));
    /* This thread blocks every signal, and a command that may be ours has the standard input. */
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_t actions;
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    pid_t pid = 0;
    int status = 0,
        failure = posix_spawn(&pid, "/bin/sh", &actions, &attributes,
                              (char *[]){"sh", "-c", script, "sh", path, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    if (failure || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(failure ?: errno, "cannot run the --on-segment command");
    if (!status)
        return NULL;
    return error_new(ERROR_SYSTEM, "the --on-segment command ended with %s %d on %s",
                     WIFEXITED(status) ? "status" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), path);
}

/* The disk stays bounded even if the command hangs. Only the file that it has is spared. */
static void remove_old_files(struct record_series *series)
{
    uint64_t most = series->options.max_files;
    for (;;) {
        size_t index = series->is_busy && series->handled == 1;
        if (most ? series->paths.count - index <= most : series->handled == index)
            return;
        AUTO(heap) char *oldest = series->paths.items[index];
        memmove(series->paths.items + index, series->paths.items + index + 1,
                (--series->paths.count - index) * sizeof oldest);
        if (most)
            unlink(oldest);
        if (series->handled > index)
            series->handled--;
        else if (series->options.command || series->options.upload)
            note(series->options.notes, NOTE_WARNING, "removed %s before %s had time for it",
                 oldest, series->options.command ? "the --on-segment command" : "--upload");
    }
}

/* Returns NULL once every file has been dealt with. */
static char *wait_for_file(struct record_series *series)
{
    HOLD(&series->thread.lock);
    series->is_busy = false;
    remove_old_files(series);
    while (series->handled == series->paths.count && !series->thread.must_stop)
        pthread_cond_wait(&series->thread.wake, &series->thread.lock);
    series->is_busy = series->handled < series->paths.count;
    return series->is_busy ? series->paths.items[series->handled++] : NULL;
}

static void *run_thread(void *argument)
{
    struct record_series *series = argument;
    for (char *path; (path = wait_for_file(series));) {
        if (series->options.upload)
            record_upload_add(series->options.upload, path);
        struct error *error =
            series->options.command ? run_command(series->options.command, path) : NULL;
        if (error)
            note(series->options.notes, NOTE_WARNING, "%s", error->message);
        error_free(error);
    }
    return NULL;
}

struct error *record_series_open(struct record_file *file, const struct series_options *options,
                                 struct record_series **out)
{
    if (file->output.pipe_format)
        return error_new(ERROR_USAGE, "a series of files cannot go to %s; use -o FILE",
                         file->output.name);
    AUTO(record_series) struct record_series *series = malloc(sizeof *series);
    TRY_ALLOC(series);
    *series = (struct record_series){file, *options, .thread = SERVICE_THREAD_INITIALIZER};
    if (options->upload)
        TRY(record_upload_start(options->upload, file->output.name));
    TRY(service_thread_start(&series->thread, run_thread, series));
    *out = TAKE(series);
    return NULL;
}

/* perf's suffix is the local time, to a hundredth of a second. No file is ever replaced. */
static struct error *add_timestamp(struct record_series *series)
{
    const char *path = series->file->output.name;
    for (uint64_t stamp = MAX(clock_ns(CLOCK_REALTIME) / CENTISECOND, series->last_stamp + 1);;
         stamp++) {
        time_t seconds = (time_t)(stamp / 100);
        struct tm local;
        char date[32];
        strftime(date, sizeof date, "%Y%m%d%H%M%S", localtime_r(&seconds, &local));
        snprintf(series->last_path, sizeof series->last_path, "%s.%s%02u", path, date,
                 (unsigned)(stamp % 100));
        series->last_stamp = stamp;
        if (access(series->last_path, F_OK))
            break;
    }
    if (rename(path, series->last_path))
        return error_errno(errno, "cannot rename %s to %s", path, series->last_path);
    if (series->options.is_quiet)
        return NULL;
    AUTO(output) struct output out = output_to(STDERR_FILENO, "standard error");
    output_string(&out, "[ locus record: Dump ");
    output_printable(&out, series->last_path);
    output_string(&out, " ]\n");
    error_free(output_flush(&out));
    return NULL;
}

static struct error *add_file(struct record_series *series)
{
    AUTO(heap) char *path = strdup(series->last_path);
    HOLD(&series->thread.lock);
    TRY_ALLOC(path && VEC_PUSH(&series->paths, path));
    path = NULL;
    if (series->is_busy)
        remove_old_files(series);
    pthread_cond_signal(&series->thread.wake);
    return NULL;
}

struct error *record_series_switch(void *context, int *fd)
{
    struct record_series *series = context;
    TRY(add_timestamp(series));
    /* The finished file is handed on even if no other can be made, as on a full disk. */
    struct error *error = record_file_renew(series->file), *at_adding = add_file(series);
    *fd = series->file->output.fd;
    if (!error)
        return at_adding;
    error_free(at_adding);
    return error;
}

struct error *record_series_finish(struct record_series *series, bool adds_timestamp,
                                   const char **path)
{
    snprintf(series->last_path, sizeof series->last_path, "%s", series->file->output.name);
    if (adds_timestamp)
        TRY(add_timestamp(series));
    *path = series->last_path;
    TRY(add_file(series));
    service_thread_stop(&series->thread);
    return NULL;
}

void record_series_free(struct record_series *series)
{
    service_thread_stop(&series->thread);
    VEC_EACH (path, &series->paths)
        free(*path);
    vec_cleanup(&series->paths);
    free(series);
}
