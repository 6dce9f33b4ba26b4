/* What the user sees beside a command's output: messages, progress and the pager. */
#pragma once

#include "cli/command.h"

/* Notes that go to standard error. Progress shows once a second has passed since this call. */
const struct notes *terminal_start(void);
/* Makes paged_stdout plain standard output. */
void terminal_disable_pager(void);
/* Clears the progress line, waits for the pager, and prints the notes that it would have hidden. */
void terminal_finish(void);
/* "locus: TEXT" on standard error, whatever the verbosity. */
void terminal_say(const char *text);
