/* What a thread waits for, as the names of the functions on its stack tell. */
#pragma once

#include "base/macros.h"

/* The values are stored in recordings. */
enum wait_cause {
    CAUSE_OTHER,
    CAUSE_LOCK,
    CAUSE_DISK,
    CAUSE_NETWORK,
    CAUSE_PIPE,
    CAUSE_POLL,
    CAUSE_SLEEP,
    CAUSE_CHILD,
    CAUSE_PAGE_FAULT,
    CAUSE_COUNT
};

const char *wait_cause_name(enum wait_cause cause);

/* What one function's name tells, or a run of them. A zeroed one tells nothing. */
struct clue {
    uint8_t cause; /* enum wait_cause */
    bool on_futex : 1, in_interrupt : 1;
    bool is_plumbing : 1;  /* It belongs to the scheduler, to tracing or to a system library. */
    bool is_signalled : 1; /* It waits for a condition or a semaphore, which nobody holds. */
    bool says_lock : 1, says_sleep : 1;
};

/* Takes a module's name, and tells whether it is the C or C++ library or the like. */
bool object_is_system_library(const char *name);

/* Tells whether a function of the kernel's is itself part of taking a lock, or of tracing that. */
bool kernel_function_takes_locks(const char *name);

struct clue clue_of_kernel_function(const char *name);
struct clue clue_of_user_function(const char *name, const char *object_name);

/* Adds a caller's clue to what the frames below it have told. */
void clue_add_caller(struct clue *sum, struct clue caller);
