#include "events/target.h"

#include "base/file.h"
#include "events/system_files.h"
#include "events/target_descendants.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

enum { CPU_NUMBER_MAX = 65535, PROC_PATH_SIZE = 64, TEXT_SIZE = 16384 };

static int compare_numbers(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void sort_without_repeats(u32_vec *numbers)
{
    VEC_SORT(numbers, compare_numbers);
    size_t kept = 0;
    for (size_t i = 0; i < numbers->count; i++)
        if (!kept || numbers->items[kept - 1] != numbers->items[i])
            numbers->items[kept++] = numbers->items[i];
    numbers->count = kept;
}

static bool take_decimal(const char **at, unsigned long limit, uint32_t *value)
{
    char *end = NULL;
    unsigned long number = strtoul(*at, &end, 10);
    if (!isdigit((unsigned char)**at) || number > limit)
        return false;
    *value = (uint32_t)number;
    *at = end;
    return true;
}

struct error *cpu_list_parse(const char *text, u32_vec *cpus)
{
    for (const char *at = text;; at++) {
        uint32_t first = 0;
        bool valid = take_decimal(&at, CPU_NUMBER_MAX, &first);
        uint32_t last = first;
        if (valid && *at == '-') {
            at++;
            valid = take_decimal(&at, CPU_NUMBER_MAX, &last) && last >= first;
        }
        if (!valid || (*at && *at != ','))
            return error_new(ERROR_USAGE, "'%s' is not a list of CPUs such as 0-3,8", text);
        for (uint32_t cpu = first; cpu <= last; cpu++)
            TRY_ALLOC(VEC_PUSH(cpus, cpu));
        if (!*at)
            break;
    }
    sort_without_repeats(cpus);
    return NULL;
}

static const char *status_field(const byte_vec *text, const char *label)
{
    const char *line = text->count ? strstr((const char *)text->items, label) : NULL;
    return line ? line + strlen(label) : "";
}

bool task_status_read(pid_t tid, struct task_status *status)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    AUTO(vec) byte_vec text = {0};
    struct error *error = file_read(path, SIZE_MAX, &text);
    if (error) {
        error_free(error);
        return false;
    }
    char state = *status_field(&text, "\nState:\t");
    status->is_dead = state == 'Z' || state == 'X';
    status->pid = (pid_t)strtol(status_field(&text, "\nTgid:\t"), NULL, 10);
    status->parent_pid = (pid_t)strtol(status_field(&text, "\nPPid:\t"), NULL, 10);
    status->uid = (uid_t)strtoul(status_field(&text, "\nUid:\t"), NULL, 10);
    return status->pid > 0;
}

static struct error *find_cpus(struct target *target)
{
    char online[TEXT_SIZE];
    if (!file_read_line("/sys/devices/system/cpu/online", online, sizeof online))
        snprintf(online, sizeof online, "0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);
    TRY(cpu_list_parse(online, &target->online_cpus));
    const char *chosen = target->options.cpus;
    TRY(cpu_list_parse(chosen && strcmp(chosen, "all") != 0 ? chosen : online, &target->cpus));
    VEC_EACH (cpu, &target->cpus)
        if (!cpu_list_has(&target->online_cpus, *cpu))
            return error_new(ERROR_USAGE, "CPU %u is not online; this machine has %s", *cpu,
                             online);
    return NULL;
}

bool cpu_list_has(const u32_vec *cpus, uint32_t cpu)
{
    return cpus->count && bsearch(&cpu, cpus->items, cpus->count, sizeof cpu, compare_numbers);
}

static struct error *find_user(const char *name, uid_t *uid)
{
    struct passwd entry, *found = NULL;
    char strings[TEXT_SIZE];
    uint64_t number = 0;
    if (getpwnam_r(name, &entry, strings, sizeof strings, &found) == 0 && found)
        number = found->pw_uid;
    else if (!number_parse(name, &number) || number >= UINT32_MAX)
        return error_new(ERROR_NOT_FOUND, "there is no user '%s'", name);
    *uid = (uid_t)number;
    return NULL;
}

static struct error *find_named(struct target *target, const char *list)
{
    const char *noun = target->kind == TARGET_THREADS ? "thread" : "process";
    AUTO(vec) u32_vec ids = {0};
    const char *at = list;
    do {
        uint32_t id = 0;
        if (!take_decimal(&at, INT_MAX, &id))
            return error_new(ERROR_USAGE, "'%s' is not a list of %s ids such as 12,34", list, noun);
        struct task_status status;
        if (!task_status_read((pid_t)id, &status))
            return error_new(ERROR_NOT_FOUND, "there is no %s %u", noun, id);
        TRY_ALLOC(VEC_PUSH(&ids, target->kind == TARGET_THREADS ? id : (uint32_t)status.pid));
        at += strspn(at, ", \n"); /* as pidof and pgrep print them */
    } while (*at);
    sort_without_repeats(&ids);
    VEC_EACH (id, &ids) {
        struct task_status status;
        if (task_status_read((pid_t)*id, &status))
            TRY_ALLOC(VEC_PUSH(&target->named, (struct target_thread){status.pid, (pid_t)*id}));
    }
    return NULL;
}

static struct error *choose_kind(struct target *target)
{
    const struct target_options *options = &target->options;
    bool whole_cpus = options->all_cpus || options->cgroups;
    if (!!options->pids + !!options->tids + !!options->user + whole_cpus > 1)
        return error_new(ERROR_USAGE, "choose one of -p, -t, -u and -a or -G");
    if (options->descendants && !options->pids)
        return error_new(ERROR_USAGE, "--descendants goes with -p");
    if (options->pids || options->tids) {
        target->kind = options->pids ? TARGET_PROCESSES : TARGET_THREADS;
        return find_named(target, options->pids ?: options->tids);
    }
    if (options->user) {
        target->kind = TARGET_USER;
        return find_user(options->user, &target->uid);
    }
    if (whole_cpus || options->cpus || !target->workload) {
        target->kind = TARGET_CPUS;
        if (options->per_thread)
            return error_new(ERROR_USAGE, "--per-thread needs a command, -p, -t or -u");
        return NULL;
    }
    target->kind = TARGET_COMMAND;
    pid_t pid = workload_pid(target->workload);
    TRY_ALLOC(VEC_PUSH(&target->named, (struct target_thread){pid, pid}));
    return NULL;
}

/* A descriptor that makes `end_fd` readable when the process ends, or -1. */
static int watch_process(const struct target *target, pid_t pid)
{
    AUTO(fd) int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    struct epoll_event event = {.events = EPOLLIN};
    return fd >= 0 && epoll_ctl(target->end_fd, EPOLL_CTL_ADD, fd, &event) == 0 ? take_fd(&fd) : -1;
}

static bool names_running_tasks(const struct target *target)
{
    return target->kind == TARGET_PROCESSES || target->kind == TARGET_THREADS;
}

struct error *target_open(struct target *target, const struct target_options *options,
                          struct workload *workload)
{
    *target = (struct target){
        .options = *options, .workload = workload, .command_fd = -1, .is_open = true};
    target->end_fd = epoll_create1(EPOLL_CLOEXEC);
    if (target->end_fd < 0)
        return error_errno(errno, "cannot watch the target");
    TRY(find_cpus(target));
    TRY(choose_kind(target));
    if (options->descendants)
        TRY(add_descendants(&target->named));
    if (workload)
        target->command_fd = watch_process(target, workload_pid(workload));
    if (!names_running_tasks(target))
        return NULL;
    VEC_EACH (task, &target->named) {
        TRY_ALLOC(VEC_PUSH(&target->watches, (struct target_watch){*task, -1}));
        if (target->kind == TARGET_PROCESSES)
            VEC_LAST(&target->watches).fd = watch_process(target, task->pid);
    }
    return NULL;
}

struct error *process_list_threads(pid_t pid, thread_vec *threads)
{
    char path[PROC_PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    AUTO(vec) u32_vec tids = {0};
    TRY(directory_numbers(path, &tids));
    VEC_EACH (tid, &tids)
        TRY_ALLOC(VEC_PUSH(threads, (struct target_thread){pid, (pid_t)*tid}));
    return NULL;
}

static struct error *list_threads_of_user(uid_t uid, thread_vec *threads)
{
    AUTO(vec) u32_vec pids = {0};
    TRY(directory_numbers("/proc", &pids));
    VEC_EACH (pid, &pids) {
        struct task_status status;
        if ((pid_t)*pid != getpid() && task_status_read((pid_t)*pid, &status) && status.uid == uid)
            TRY(process_list_threads((pid_t)*pid, threads));
    }
    return NULL;
}

struct error *target_list_threads(const struct target *target, thread_vec *threads)
{
    threads->count = 0;
    if (target->kind == TARGET_USER)
        return list_threads_of_user(target->uid, threads);
    AUTO(vec) thread_vec tasks = {0};
    TRY_ALLOC(VEC_APPEND(&tasks, target->named.items, target->named.count));
    if (target->options.descendants)
        TRY(add_descendants(&tasks)); /* More may have been born since the target was opened. */
    VEC_EACH (task, &tasks) {
        if (target->kind == TARGET_PROCESSES)
            TRY(process_list_threads(task->pid, threads));
        else
            TRY_ALLOC(VEC_PUSH(threads, *task));
    }
    return NULL;
}

static bool watch_has_ended(const struct target *target, const struct target_watch *watch)
{
    if (watch->fd >= 0)
        return poll(&(struct pollfd){.fd = watch->fd, .events = POLLIN}, 1, 0) > 0;
    struct task_status status;
    if (!task_status_read(watch->task.tid, &status) || status.pid != watch->task.pid)
        return true;
    if (!status.is_dead || target->kind == TARGET_THREADS)
        return status.is_dead;
    AUTO(vec) thread_vec threads = {0}; /* a process outlives its first thread */
    error_free(process_list_threads(watch->task.pid, &threads));
    return threads.count <= 1;
}

bool target_has_ended(struct target *target)
{
    for (size_t i = target->watches.count; i-- > 0;) {
        struct target_watch *watch = &target->watches.items[i];
        if (!watch_has_ended(target, watch))
            continue;
        /* Closing alone would not do it: a child of ours may hold a copy. */
        epoll_ctl(target->end_fd, EPOLL_CTL_DEL, watch->fd, NULL);
        fd_cleanup(&watch->fd);
        *watch = target->watches.items[--target->watches.count];
    }
    return target->workload ? workload_wait(target->workload, false) : target_is_gone(target);
}

bool target_is_gone(const struct target *target)
{
    return names_running_tasks(target) && !target->watches.count;
}

void target_cleanup(struct target *target)
{
    VEC_EACH (watch, &target->watches)
        fd_cleanup(&watch->fd);
    if (target->is_open) {
        fd_cleanup(&target->end_fd);
        fd_cleanup(&target->command_fd);
    }
    vec_cleanup(&target->watches);
    vec_cleanup(&target->named);
    vec_cleanup(&target->cpus);
    vec_cleanup(&target->online_cpus);
    *target = (struct target){0};
}
