/* Waits for the kernel's locks, from the tracepoints lock:contention_begin and contention_end. */
#pragma once

#include "base/intern.h"
#include "session/session.h"

enum lock_grouping { LOCKS_BY_CALLER, LOCKS_BY_THREAD, LOCKS_BY_ADDRESS };
enum lock_measure {
    LOCK_CONTENDED,
    LOCK_TOTAL,
    LOCK_LONGEST,
    LOCK_SHORTEST,
    LOCK_MEAN,
    LOCK_MEASURES
};

/* These are perf's names for them, such as "wait_total". The list ends with NULL. */
extern const char *const lock_measure_names[];

struct lock_options {
    enum lock_grouping grouping;
    enum lock_measure order;
    /* Each is a list with commas, or NULL: kinds of lock, addresses or names, and functions. */
    const char *types, *locks, *callers;
    const char *pids, *tids, *cpus;
    uint64_t max_stack; /* So many callers are kept of each row's first wait. */
};

struct lock_row {
    uint64_t measures[LOCK_MEASURES];
    const char *type; /* This is "mutex", "rwsem:R" and so on. */
    const char
        *name;   /* This is the caller, the thread's name, or the lock's, which may be empty. */
    uint64_t id; /* This is the tid or the lock's address. */
    const char *const *callers;
    uint32_t caller_count;
};

/* Zeroed is empty. */
struct lock_contention {
    VEC(struct lock_row) rows; /* The largest is first. */
    struct interner names;
};

struct error *lock_contention_find(struct session *session, const struct lock_options *options,
                                   struct lock_contention *out);
void lock_contention_cleanup(struct lock_contention *contention);
