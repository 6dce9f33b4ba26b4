/* The commands that this binary has, and perf's that it lacks. */
#pragma once

#include "cli/command.h"

typedef VEC(const struct command *) command_vec;

/* perf's commands that locus does not have, separated by spaces. */
extern const char absent_commands[];

/* In order of name. */
struct error *registry_list(command_vec *commands);

/* "report" for "mem report" when `parent` is "mem"; NULL if it is not a subcommand of `parent`. */
const char *subcommand_name(const struct command *command, const char *parent);

/*
 * Finds the command that `words` name, and removes its names from them. `words` end with NULL.
 * For the bare parent of subcommands, such as "mem", `*out` is NULL and the parent stays.
 */
struct error *registry_find(char **words, const struct command **out);
