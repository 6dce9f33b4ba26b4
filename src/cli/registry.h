/* The commands that this binary has, and perf's that it lacks. */
#pragma once

#include "cli/command.h"

typedef VEC(const struct command *) command_vec;

/* This is a command of perf's that locus does not have. The list ends with a zeroed entry. */
struct absent_command {
    const char *name;
    const char *advice; /* It names the nearest thing that locus has. */
};

extern const struct absent_command absent_commands[];

/* In order of name. */
struct error *registry_list(command_vec *commands);

/* "report" for "mem report" when `parent` is "mem"; NULL if it is not a subcommand of `parent`. */
const char *subcommand_name(const struct command *command, const char *parent);

/*
 * Finds the command that `words` name, and removes its names from them. `words` end with NULL.
 * For the bare parent of subcommands, such as "mem", `*out` is NULL and the parent stays.
 */
struct error *registry_find(char **words, const struct command **out);
