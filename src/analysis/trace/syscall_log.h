/*
 * Pairs the entries and exits of system calls, thread by thread. Hits must come in order of time.
 */
#pragma once

#include "arch/syscalls.h"
#include "base/series.h"
#include "perfdata/tracepoints/tracepoint.h"
#include "session/session.h"

/* Events with such a name are there only to tell the strings that a call was given. */
#define SYSCALL_STRINGS_PREFIX "syscall_strings:"

/* The one with this name has execve's first arguments, and a field more to tell if they go on. */
#define SYSCALL_ARGV_EVENT SYSCALL_STRINGS_PREFIX "argv"

enum { SYSCALL_ARGV_MAX = 24 };
enum { SYSCALL_STRINGS_MAX = 4, ERRNO_MAX = 4095, COMM_SIZE = 32 };

struct syscall_string {
    uint64_t address;
    char *text;
};

/* The call that a thread is in, or has just left. */
struct syscall_call {
    const struct syscall *syscall;
    enum arch arch;
    bool has_entry, has_exit;
    uint64_t entry_time, exit_time;
    uint64_t arguments[SYSCALL_ARGUMENTS];
    int64_t result;
    struct syscall_string strings[SYSCALL_STRINGS_MAX];
    unsigned string_count;
    const char *paths[SYSCALL_ARGUMENTS]; /* These are what its descriptors refer to, or NULL. */
    struct output argv;                   /* Each argument of an exec has a NUL after it. */
    bool argv_goes_on;
};

static inline bool syscall_failed(const struct syscall_call *call)
{
    return call->has_exit && call->result < 0 && call->result >= -ERRNO_MAX;
}

static inline bool syscall_never_returns(const struct syscall_call *call)
{
    return !strcmp(call->syscall->name, "exit") || !strcmp(call->syscall->name, "exit_group");
}

/* Returns the string that an argument points to, or NULL if it is not known. */
const char *syscall_string_at(const struct syscall_call *call, uint64_t address);

struct errno_count {
    int number;
    uint64_t count;
};

struct syscall_totals {
    const struct syscall *syscall;
    struct series duration; /* in nanoseconds; a call whose entry was not seen takes none */
    uint64_t errors;
    VEC(struct errno_count) by_errno;
};

typedef VEC(struct syscall_totals) totals_vec;

struct syscall_thread {
    int32_t tid;
    char comm[COMM_SIZE];
    uint64_t events;
    struct syscall_call call;
    totals_vec totals;
};

/* Set the first three; the rest start as zeros. */
struct syscall_log {
    struct tracepoints *tracepoints;
    enum arch arch;
    bool keeps_totals;
    uint64_t events;
    totals_vec totals;                    /* These are of all threads together. */
    VEC(struct syscall_thread *) counted; /* with `keeps_totals`, every thread */
    struct table running;                 /* by tid */
    struct syscall_table names;
    VEC(struct syscall_event) roles; /* by the event's index */
};

enum syscall_role { SYSCALL_OTHER, SYSCALL_ENTRY, SYSCALL_EXIT, SYSCALL_STRINGS };

struct error *syscall_log_role(struct syscall_log *log, const struct event *event,
                               enum syscall_role *out);
/* Takes a hit of any role but SYSCALL_OTHER. `*out` is valid until its thread is forgotten. */
struct error *syscall_log_add(struct syscall_log *log, const struct hit *hit,
                              struct syscall_thread **out);
/* Counts the thread's call, which has ended or never will, in the totals. */
struct error *syscall_log_count(struct syscall_log *log, struct syscall_thread *thread);
/* For a thread that has exited. */
void syscall_log_forget(struct syscall_log *log, int32_t tid);
/* After a loss of records, so that no exit is paired with another call's entry. */
void syscall_log_drop_entries(struct syscall_log *log);
/* Orders `counted` by events, and each thread's totals by time. */
void syscall_log_sort(struct syscall_log *log);
void syscall_log_cleanup(struct syscall_log *log);
