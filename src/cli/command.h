/* A command and its options. Parsing, help, man pages and completion all come from these tables. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/output.h"
#include "base/vec.h"

enum option_kind {
    OPTION_FLAG,     /* bool; --no-NAME clears it, and --NAME clears one named "no-NAME" */
    OPTION_TRISTATE, /* enum tristate, for a flag whose default depends on the input */
    OPTION_COUNT,    /* int, raised by each use */
    OPTION_STRING,   /* const char * */
    OPTION_STRINGS,  /* string_vec, one item for each use; freed after the command */
    OPTION_NUMBER,   /* uint64_t */
    OPTION_REAL,     /* double */
    OPTION_CUSTOM,   /* passed to `parse` */
};

enum tristate { TRISTATE_UNSET, TRISTATE_NO, TRISTATE_YES };

/*
 * An optional argument is attached, as in -z3 and --name=3, or is the next word if the command
 * runs no program. Without it a string is "" and a number is 1.
 */
struct option_spec {
    char letter;      /* or 0 */
    const char *name; /* or NULL */
    enum option_kind kind;
    size_t offset;        /* of its field in the group's struct */
    const char *argument; /* such as "FILE"; NULL if it takes none; "[TYPE]" if it is optional */
    const char *help;     /* one line */
    /* Gets the field at `offset`, and the argument or NULL. */
    struct error *(*parse)(void *field, const char *argument);
};

/* Where two groups of a command use a letter or a name, the earlier has it. */
struct option_group {
    const char *title;
    const struct option_spec *specs; /* ends with a zeroed entry */
    size_t offset;                   /* of the group's struct in the command's options */
};

struct invocation {
    void *options; /* the command's own struct, filled in */
    int argc;      /* what is left after the options */
    char **argv;
    char **command_line;       /* the whole of it, as typed */
    const struct notes *notes; /* prints on stderr, and shows progress on a terminal */
    int exit_status;           /* unless the command sets it: 0, 2 for ERROR_USAGE, else 1 */
};

/* The flags of perf's that a command lacks are in perf_flags.c. */
struct command {
    const char *name; /* "report", or "mem report" for a subcommand */
    const char *summary;
    const char *usage;                 /* what follows the name, such as "[OPTIONS] -- COMMAND" */
    const char *description;           /* paragraphs for the man page */
    const char *examples;              /* one a line */
    const struct option_group *groups; /* ends with a zeroed entry */
    bool options_end_at_argument;      /* the first argument starts a command to run */
    size_t options_size;
    const void *defaults; /* of options_size bytes; NULL for zeros */
    struct error *(*run)(struct invocation *invocation);
    void (*free_options)(void *options); /* for what OPTION_CUSTOM allocated; may be NULL */
};

/* Registers a `static const struct command`, so that a command is one file. */
#define REGISTER_COMMAND(name)                                                                     \
    static const struct command *const name##_registration                                         \
        __attribute__((used, section("locus_commands"))) = &(name)

/* For -q and -v. */
void invocation_set_verbosity(struct invocation *invocation, bool quiet, int verbose);

/* Standard output, through $PERF_PAGER, $PAGER or less when it is a terminal. */
struct output paged_stdout(void);
