/* What to measure: a command, running processes or threads, a user's processes, or CPUs. */
#pragma once

#include "base/vec.h"
#include "events/workload.h"

/* Lists are as typed: "12,34", and "0-3,8" for CPUs. */
struct target_options {
    const char *pids, *tids, *user, *cpus;
    const char *cgroups; /* Each event takes the next, and a single one serves all. */
    bool all_cpus;
    bool per_thread; /* Each thread has a buffer, and children are not followed. */
    bool no_inherit;
    bool descendants; /* -p also takes in the processes' existing descendants. */
    bool inherit;     /* Children are followed even for the threads of -t. */
};

enum target_kind { TARGET_COMMAND, TARGET_PROCESSES, TARGET_THREADS, TARGET_USER, TARGET_CPUS };

struct target_thread {
    pid_t pid, tid;
};
typedef VEC(struct target_thread) thread_vec;

/* A process or thread whose end is awaited. */
struct target_watch {
    struct target_thread task;
    int fd; /* This is its pidfd, or -1 where /proc must be asked. */
};

struct target {
    enum target_kind kind;
    struct target_options options;
    struct workload *workload; /* It is borrowed, or NULL. It may only set the duration. */
    thread_vec named;          /* These are the command, or what -p or -t named. */
    uid_t uid;
    u32_vec cpus; /* These are those of -C, or all that are online. */
    u32_vec online_cpus;
    VEC(struct target_watch) watches;
    int end_fd, command_fd;
    bool is_open;
};

/* With no options and no workload, the target is every CPU. A zeroed target is safe to clean up. */
struct error *target_open(struct target *target, const struct target_options *options,
                          struct workload *workload);
/* Replaces `threads` with the target's threads at this moment; none for TARGET_CPUS. */
struct error *target_list_threads(const struct target *target, thread_vec *threads);
/* Appends the threads of one process; none if it is gone. */
struct error *process_list_threads(pid_t pid, thread_vec *threads);

/*
 * Whether the command has ended or, without one, all that -p or -t named. Ask when `end_fd` is
 * readable, and at least every TARGET_POLL_MS: not every kernel can signal every kind of end.
 */
bool target_has_ended(struct target *target);
enum { TARGET_POLL_MS = 100 };
/* Whether all that -p or -t named had ended when that was last asked, command or no command. */
bool target_is_gone(const struct target *target);

/* What /proc says of a thread. */
struct task_status {
    pid_t pid, parent_pid;
    uid_t uid;
    bool is_dead; /* It has exited, and waits to be reaped. */
};

/* False if there is no such thread. */
bool task_status_read(pid_t tid, struct task_status *status);

void target_cleanup(struct target *target);

/* Appends the numbers of a list such as "0-3,8", in order and without repeats. */
struct error *cpu_list_parse(const char *text, u32_vec *cpus);
bool cpu_list_has(const u32_vec *cpus, uint32_t cpu);
