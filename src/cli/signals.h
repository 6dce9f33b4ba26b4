/* The signals that would otherwise end any command without a word, or hide a status. */
#pragma once

#include <stdbool.h>

/*
 * A write to a closed pipe then fails with EPIPE, and one past `ulimit -f` with EFBIG. Reading a
 * mapped file that has shrunk ends the process with a message that names the file. Programs that we
 * start inherit none of this. SIGCHLD is no longer ignored, since the kernel would then discard
 * exit statuses.
 */
void signals_install(void);
/* Whether SIGCHLD was ignored before. A command that we measure should find it so. */
bool signals_children_were_ignored(void);
/*
 * While this is on, what a mapped file has lost reads as zeros. The recorder must go on whatever
 * the program does to its files, and it checks afterwards whether one has changed.
 */
void signals_outlast_shrinking_files(bool outlast);
