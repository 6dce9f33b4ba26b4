#include "probe/temporary_probes.h"

#include "base/clock.h"
#include "probe/probe_events.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

/* A killed process closes its descriptors in no fixed order, so a probe may be busy for a while. */
enum { RETRY_MS = 50, RETRIES_MAX = 12000 };

struct janitor {
    pid_t pid;
    int lifeline;   /* the janitor wakes when this is closed */
    int events_fd;  /* uprobe_events or kprobe_events */
    char *removals; /* a line for each event */
};

/* True once none is left. Safe after fork. */
static bool write_removals(const struct janitor *janitor)
{
    bool is_busy = false;
    for (const char *line = janitor->removals; *line;) {
        size_t length = strcspn(line, "\n") + 1;
        is_busy |= write(janitor->events_fd, line, length) < 0 && errno == EBUSY;
        line += length;
    }
    return !is_busy;
}

/* An inherited pipe or counter would stay open as long as the janitor does. */
static void close_all_but(int first, int second)
{
    int low = MIN(first, second), high = MAX(first, second);
    for (int fd = 0; fd < high; fd++)
        if (fd != low)
            close(fd);
    closefrom(high + 1);
}

__attribute__((noreturn)) static void janitor_run(const struct janitor *janitor, int watched)
{
    /* Its own session and name keep it from what is aimed at our group or at "locus". */
    setsid();
    prctl(PR_SET_NAME, "probe-janitor");
    close_all_but(watched, janitor->events_fd);
    char byte = 0;
    while (read(watched, &byte, 1) < 0 && errno == EINTR)
        continue;
    for (unsigned tries = 0; !write_removals(janitor) && tries < RETRIES_MAX; tries++)
        nanosleep(&(struct timespec){.tv_nsec = RETRY_MS * NS_PER_MS}, NULL);
    _exit(0);
}

static struct error *janitor_start(struct janitor *janitor, const struct probe_plan *plan)
{
    AUTO(output) struct output removals = {0};
    VEC_EACH (event, &plan->events)
        output_printf(&removals, "-:%s/%s\n", event->group, event->name);
    TRY_ALLOC(output_text(&removals) && (janitor->removals = strdup(removals.data)));
    TRY(probe_events_open(!plan->events.items->path, &janitor->events_fd));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(errno, "cannot make a pipe");
    AUTO(fd) int watched = ends[0];
    janitor->lifeline = ends[1];

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    janitor->pid = fork();
    if (!janitor->pid)
        janitor_run(janitor, watched);
    int cause = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (janitor->pid < 0)
        return error_errno(cause, "cannot start the process that deletes probes");
    /* Until it has left our group, a signal to the group could end both. */
    while (getsid(janitor->pid) == getsid(0) && !waitpid(janitor->pid, NULL, WNOHANG))
        sched_yield();
    return NULL;
}

static void janitor_end(struct janitor *janitor)
{
    if (janitor->pid > 0 && write_removals(janitor)) {
        kill(janitor->pid, SIGKILL);
        while (waitpid(janitor->pid, NULL, 0) < 0 && errno == EINTR)
            continue;
    }
    fd_cleanup(&janitor->lifeline);
    fd_cleanup(&janitor->events_fd);
    free(janitor->removals);
}

/* A temporary group is locus_NAMESPACE_PID_SERIAL: a pid means nothing outside its namespace. */
static const char *group_prefix(struct arena *arena)
{
    struct stat namespace = {0};
    stat("/proc/self/ns/pid", &namespace);
    return arena_printf(arena, "locus_%jx_", (uintmax_t) namespace.st_ino);
}

/* For probes whose janitor was killed too. */
static struct error *remove_orphans(struct arena *arena, const char *prefix)
{
    AUTO(defined_probes) struct defined_probes probes = {0};
    const char *filter = arena_printf(arena, "%s*:*", prefix);
    TRY_ALLOC(filter);
    error_free(defined_probes_read(filter, &probes));
    VEC_EACH (probe, &probes.list) {
        long owner = strtol(probe->group + strlen(prefix), NULL, 10);
        if (owner > 0 && kill((pid_t)owner, 0) && errno == ESRCH)
            error_free(probe_event_remove(probe));
    }
    return NULL;
}

/* "FILE:PROBE" is in a program; anything else is in the kernel. */
static const char *end_of_path(const char *definition)
{
    char path[PATH_MAX];
    size_t length = strcspn(definition, ":");
    if (!definition[length] || length >= sizeof path)
        return NULL;
    *(char *)mempcpy(path, definition, length) = '\0';
    bool names_line = definition[length + 1] >= '0' && definition[length + 1] <= '9' &&
                      definition[length + 2] != 'x';
    bool names_event = strchr(definition, '=') && !strchr(path, '/') && access(path, F_OK);
    return names_line || names_event ? NULL : definition + length;
}

static struct error *add_events(const struct probe_plan *plan, const string_vec *shown_groups,
                                struct event_list *list)
{
    for (size_t i = 0; i < shown_groups->count; i++) {
        const struct planned_event *event = &plan->events.items[i];
        const char *tracepoint = arena_printf(&list->arena, "%s:%s", event->group, event->name);
        const char *name = arena_printf(&list->arena, "%s:%s", shown_groups->items[i], event->name);
        TRY_ALLOC(tracepoint && name);
        TRY(event_list_parse(list, tracepoint, NULL));
        VEC_LAST(&list->specs).name = name;
    }
    return NULL;
}

static struct error *add_probe(void *context, const char *definition, struct event_list *list)
{
    struct temporary_probes *probes = context;
    const char *path_end = end_of_path(definition);
    AUTO(heap) char *path = path_end ? strndup(definition, (size_t)(path_end - definition)) : NULL;
    TRY_ALLOC(path || !path_end);
    struct probe_target_options options = {.path = path, .search = probes->search};
    AUTO(probe_target) struct probe_target target = {0};
    AUTO(probe_plan) struct probe_plan plan = {0};
    TRY(probe_target_open(&target, &options));
    TRY(probe_plan_add(&plan, &target, path_end ? path_end + 1 : definition));

    const char *prefix = group_prefix(&target.arena);
    TRY_ALLOC(prefix);
    TRY(remove_orphans(&target.arena, prefix));
    const char *group =
        arena_printf(&target.arena, "%s%d_%" PRIx64, prefix, getpid(), clock_ns(CLOCK_MONOTONIC));
    AUTO(vec) string_vec shown_groups = {0};
    VEC_EACH (event, &plan.events) {
        TRY_ALLOC(group && VEC_PUSH(&shown_groups, event->group));
        event->group = group;
    }
    TRY(probe_events_name(&plan, true, &target.arena));
    TRY_ALLOC(VEC_PUSH(&probes->janitors, (struct janitor){.lifeline = -1, .events_fd = -1}));
    TRY(janitor_start(&VEC_LAST(&probes->janitors), &plan));
    TRY(probe_events_add(&plan));
    return add_events(&plan, &shown_groups, list);
}

struct event_sources temporary_probes_sources(struct temporary_probes *probes)
{
    return (struct event_sources){.add_probe = add_probe, .context = probes};
}

void temporary_probes_cleanup(struct temporary_probes *probes)
{
    VEC_EACH (janitor, &probes->janitors)
        janitor_end(janitor);
    vec_cleanup(&probes->janitors);
}
