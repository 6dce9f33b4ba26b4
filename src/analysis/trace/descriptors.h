/* What each process's file descriptors refer to, as far as its system calls have told. */
#pragma once

#include "analysis/trace/syscall_log.h"
#include "base/intern.h"

/* Zeroed is empty. Its paths last until it is cleaned up. */
struct descriptors {
    struct table by_pid;
    struct interner paths;
};

/* Tells whether descriptors_follow must see this call, even if it is not shown. */
bool syscall_changes_descriptors(const char *name);

struct error *descriptors_set(struct descriptors *descriptors, int32_t pid, int32_t fd,
                              const char *path, bool closes_on_exec);
/* Fills in the `paths` of a call that has just been entered. */
void descriptors_name(const struct descriptors *descriptors, int32_t pid,
                      struct syscall_call *call);
/* Takes a call that has just returned. */
struct error *descriptors_follow(struct descriptors *descriptors, int32_t pid,
                                 const struct syscall_call *call);
/* Takes any side-band record. After a loss of records, nothing is known any more. */
struct error *descriptors_follow_record(struct descriptors *descriptors,
                                        const struct side_record *record);
void descriptors_cleanup(struct descriptors *descriptors);
