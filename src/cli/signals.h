/* The signals that would otherwise end any command without a word. */
#pragma once

/*
 * A write to a closed pipe then fails with EPIPE. Reading a mapped file that has shrunk ends the
 * process with a message that names the file. Programs that we start inherit neither.
 */
void signals_install(void);
