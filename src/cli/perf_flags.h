/* The flags of perf's that locus does not act on: which it accepts, and which it refuses. */
#pragma once

#include "cli/command.h"

/*
 * A command's own options come before these. `flags` are separated by blanks, and an option's
 * letter and name by a slash. "=" follows an accepted flag that needs a value.
 */
struct perf_flags {
    const char *commands; /* They are separated by commas. "locus" is what precedes a command. */
    const char *flags;
    bool is_accepted;   /* They only tune perf's own machinery, so the result is the same. */
    const char *advice; /* It says why they have no effect, or names our nearest thing. */
};

/* Gives the command's entry that follows `previous`, or its first for NULL. NULL is the end. */
const struct perf_flags *perf_flags_next(const char *command, const struct perf_flags *previous);

struct perf_flag {
    const struct perf_flags *entry; /* It is NULL if none was found. */
    const char *spelling;
    int length;
    bool needs_value;
};

/* Finds the flag that the first `length` bytes of `typed` are, or with `by_prefix` begin. */
struct perf_flag perf_flag_find(const char *command, const char *typed, size_t length,
                                bool by_prefix);
/* Gives the error for a flag that is not accepted. */
struct error *perf_flag_refuse(const char *command, const struct perf_flag *flag);
