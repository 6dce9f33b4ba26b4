/* The text of --help, made from the commands' tables. */
#pragma once

#include "cli/options.h"

struct error *help_print_command(const struct command *command);
/* The subcommands of `parent`, or with NULL all commands. */
struct error *help_print_overview(const char *parent);
