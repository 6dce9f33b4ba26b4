/* The signals that would otherwise end any command without a word. */
#pragma once

/*
 * A write to a closed pipe then fails with EPIPE, and one past `ulimit -f` with EFBIG. Reading a
 * mapped file that has shrunk ends the process with a message that names the file. Programs that we
 * start inherit none of this.
 */
void signals_install(void);
