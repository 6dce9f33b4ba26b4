/* Errors are objects: a function returns NULL, or an error that the caller frees or passes on. */
#pragma once

#include "base/macros.h"

enum error_kind {
    ERROR_NO_MEMORY = 1,
    ERROR_SYSTEM,      /* a system call failed; see errno_value */
    ERROR_FORMAT,      /* the input is damaged, or is not what it should be */
    ERROR_USAGE,       /* the request is malformed */
    ERROR_UNSUPPORTED, /* this machine or this build cannot do it */
    ERROR_PERMISSION,
    ERROR_NOT_FOUND,
    ERROR_LIMIT, /* the input is past a stated limit */
};

struct error {
    enum error_kind kind;
    int errno_value;
    const char *message;
};

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result, cold))

/* Allocates nothing, and is safe to pass to error_free. */
RETURNS_ERROR struct error *error_no_memory(void);
RETURNS_ERROR struct error *error_new(enum error_kind kind, const char *format, ...) PRINTF(2, 3);
/* The message is followed by ": " and the text of `errno_value`. */
RETURNS_ERROR struct error *error_errno(int errno_value, const char *format, ...) PRINTF(2, 3);
/* Frees `cause`, and returns it again behind a prefix and ": ". */
RETURNS_ERROR struct error *error_wrap(struct error *cause, const char *format, ...) PRINTF(2, 3);
void error_free(struct error *error);
/* For work that may fail: passes on a lack of memory, and frees any other error. */
struct error *error_if_fatal(struct error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (UNLIKELY(try_error_))                                                                  \
            return try_error_;                                                                     \
    } while (0)

/* For calls that return false or NULL when memory runs out. */
#define TRY_ALLOC(call)                                                                            \
    do {                                                                                           \
        if (UNLIKELY(!(call)))                                                                     \
            return error_no_memory();                                                              \
    } while (0)
