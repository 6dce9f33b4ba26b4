/* Errors are objects: a function returns NULL, or an error that the caller frees or passes on. */
#pragma once

#include "base/macros.h"

enum error_kind {
    ERROR_NO_MEMORY = 1,
    ERROR_SYSTEM,      /* A system call failed, and errno_value says why. */
    ERROR_FORMAT,      /* The input is damaged, or is not what it should be. */
    ERROR_USAGE,       /* The request is malformed. */
    ERROR_UNSUPPORTED, /* This machine or this build cannot do it. */
    ERROR_PERMISSION,
    ERROR_NOT_FOUND,
    ERROR_LIMIT, /* The input is past a stated limit. */
};

struct error {
    enum error_kind kind;
    int errno_value;
    const char *message;
};

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result, cold))

/* The result takes no allocation, and is safe to pass to error_free. */
RETURNS_ERROR struct error *error_no_memory(void);
RETURNS_ERROR struct error *error_new(enum error_kind kind, const char *format, ...) PRINTF(2, 3);
/* The message is followed by ": " and the text of `errno_value`. */
RETURNS_ERROR struct error *error_errno(int errno_value, const char *format, ...) PRINTF(2, 3);
/* Frees `cause`, and returns it again behind a prefix and ": ". */
RETURNS_ERROR struct error *error_wrap(struct error *cause, const char *format, ...) PRINTF(2, 3);
void error_free(struct error *error);
/* Passes on a lack of memory and frees any other error, for work that is allowed to fail. */
struct error *error_if_fatal(struct error *error);

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *try_error_ = (call);                                                         \
        if (UNLIKELY(try_error_))                                                                  \
            return try_error_;                                                                     \
    } while (0)

/* This is for calls that return false or NULL when memory runs out. */
#define TRY_ALLOC(call)                                                                            \
    do {                                                                                           \
        if (UNLIKELY(!(call)))                                                                     \
            return error_no_memory();                                                              \
    } while (0)
