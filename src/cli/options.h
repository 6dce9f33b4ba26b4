/* Parses a command's options by its tables, with perf's conventions. */
#pragma once

#include "cli/command.h"

/* An option as one command has it: an earlier group may have taken its letter or its name. */
struct option {
    const struct option_group *group;
    const struct option_spec *spec;
    char letter;
    const char *name;
};
typedef VEC(struct option) option_vec;

struct error *options_list(const struct command *command, option_vec *options);

static inline bool option_argument_is_optional(const struct option_spec *spec)
{
    return spec->argument && spec->argument[0] == '[';
}

/* Whether --no-NAME undoes it. */
static inline bool option_is_negatable(const struct option_spec *spec)
{
    return spec->kind == OPTION_FLAG || spec->kind == OPTION_TRISTATE || spec->kind == OPTION_COUNT;
}

/* Steps `*rest` over the next word of a list with blanks. Returns its length, or 0. */
size_t next_word(const char **rest, const char **word);

/*
 * Fills in `invocation->options`, and leaves in its `argv` only what is not an option. Stops at
 * -h or --help. options_free must follow, even after a failure.
 */
struct error *options_parse(const struct command *command, struct invocation *invocation,
                            bool *wants_help);
void options_free(const struct command *command, struct invocation *invocation);
