#include "cli/terminal.h"

#include "base/clock.h"
#include "base/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>

#define PROGRESS_DELAY NS_PER_SECOND
#define PROGRESS_INTERVAL (100 * NS_PER_MS)
#define CLEAR_LINE "\r\033[K"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum note_level loudest_level = NOTE_INFO;
static bool progress_is_wanted, progress_is_shown;
static uint64_t next_progress_time;

static bool pager_is_disabled;
static pid_t pager_pid;
static int pager_fd = -1;
static struct output held_notes; /* until the pager has left the screen */

static void clear_progress(void)
{
    if (progress_is_shown)
        fputs(CLEAR_LINE, stderr);
    progress_is_shown = false;
}

/* Later lines are indented under the first. False when memory runs out. */
static bool format_message(struct output *out, const char *text)
{
    AUTO(heap) char *copy = strdup(text);
    const char *prefix = "locus: ";
    char *rest = NULL;
    for (char *line = copy ? strtok_r(copy, "\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\n", &rest)) {
        output_string(out, prefix);
        output_printable(out, line);
        output_char(out, '\n');
        prefix = "       ";
    }
    return copy && output_text(out);
}

void terminal_say(const char *text)
{
    HOLD(&lock);
    clear_progress();
    AUTO(output) struct output message = {0};
    if (!format_message(&message, text))
        fputs("locus: out of memory\n", stderr);
    else if (pager_pid && isatty(STDERR_FILENO))
        output_string(&held_notes, message.data);
    else
        fputs(message.data, stderr);
}

static void show_message(UNUSED void *context, enum note_level level, const char *text)
{
    if (level <= loudest_level)
        terminal_say(text);
}

static void show_progress(UNUSED void *context, const char *stage, uint64_t done, uint64_t total)
{
    HOLD(&lock);
    if (!progress_is_wanted)
        return;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    if (done == total) {
        clear_progress();
    } else if (now >= next_progress_time && done < total) {
        fprintf(stderr, CLEAR_LINE "locus: %s: %.0f%%", stage, 100.0 * done / total);
        progress_is_shown = true;
        next_progress_time = now + PROGRESS_INTERVAL;
    }
}

const struct notes *terminal_start(void)
{
    static const struct notes notes = {show_message, show_progress, NULL};
    const char *kind = getenv("TERM");
    progress_is_wanted = isatty(STDERR_FILENO) && !(kind && !strcmp(kind, "dumb"));
    next_progress_time = clock_ns(CLOCK_MONOTONIC) + PROGRESS_DELAY;
    return &notes;
}

void invocation_set_verbosity(UNUSED struct invocation *invocation, bool quiet, int verbose)
{
    loudest_level = quiet ? NOTE_WARNING : verbose ? NOTE_DEBUG : NOTE_INFO;
    progress_is_wanted &= !quiet;
}

void terminal_disable_pager(void)
{
    pager_is_disabled = true;
}

/* A shell command, or NULL for no pager. */
static const char *choose_pager(void)
{
    if (pager_is_disabled || !isatty(STDOUT_FILENO))
        return NULL;
    const char *pager = getenv("PERF_PAGER");
    if (!pager)
        pager = getenv("PAGER");
    if (!pager)
        return "command -v less >/dev/null && exec less; exec cat";
    return *pager && strcmp(pager, "cat") != 0 ? pager : NULL;
}

static void start_pager(const char *pager)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return;
    AUTO(fd) int read_end = ends[0];
    AUTO(fd) int write_end = ends[1];
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions))
        return;
    /* Quit if it fits the screen, pass colours, cut long lines, and leave the text behind. */
    char *arguments[] = {"sh", "-c", "export LESS=\"${LESS-FRSX}\"; eval \"$0\"", (char *)pager,
                         NULL};
    if (!posix_spawn_file_actions_adddup2(&actions, read_end, STDIN_FILENO) &&
        !posix_spawn(&pager_pid, "/bin/sh", &actions, NULL, arguments, environ)) {
        pager_fd = take_fd(&write_end);
        progress_is_wanted = false;
    }
    posix_spawn_file_actions_destroy(&actions);
}

struct output paged_stdout(void)
{
    HOLD(&lock);
    const char *pager = choose_pager();
    if (isatty(STDOUT_FILENO))
        clear_progress();
    if (pager && !pager_pid)
        start_pager(pager);
    return output_to(pager_pid ? pager_fd : STDOUT_FILENO, "standard output");
}

void terminal_finish(void)
{
    HOLD(&lock);
    clear_progress();
    if (!pager_pid)
        return;
    /* Ctrl-C now belongs to the pager, which still has the terminal. */
    signal(SIGINT, SIG_IGN);
    close(take_fd(&pager_fd));
    while (waitpid(pager_pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    pager_pid = 0;
    if (held_notes.size)
        fwrite(held_notes.data, 1, held_notes.size, stderr);
    output_cleanup(&held_notes);
}
