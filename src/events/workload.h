/* A command to measure. It is forked first and held before exec, so that counters can attach. */
#pragma once

#include "base/error.h"
#include "base/notes.h"

#include <sys/resource.h>
#include <sys/types.h>

struct workload;

struct workload_options {
    char *const *argv;     /* It ends with NULL, and argv[0] is looked up in PATH. */
    bool stdout_to_stderr; /* Set this when our own standard output carries data. */
    const struct notes *notes;
    bool ignores_children; /* The command starts with SIGCHLD ignored. */
};

/*
 * Fails with ERROR_NOT_FOUND or ERROR_PERMISSION if the command cannot be run, and with
 * ERROR_USAGE while this process ignores SIGCHLD. The child keeps the signals that are ignored at
 * this moment, so prepare it before ignoring any.
 */
struct error *workload_prepare(const struct workload_options *options, struct workload **out);
pid_t workload_pid(const struct workload *workload);
/* Lets it exec, and returns once it has. */
struct error *workload_start(struct workload *workload);
/* Reaps it if it has ended; with `block`, waits for that. True once it has ended. */
bool workload_wait(struct workload *workload, bool block);
/* Whether it has been started and has not ended. */
bool workload_is_running(struct workload *workload);
/* Does nothing once it has been reaped. Safe in a signal handler. */
void workload_signal(const struct workload *workload, int signal_number);
/* These are for after it has ended. The status is a shell's: 128 plus the signal that killed it. */
int workload_exit_status(const struct workload *workload);
int workload_fatal_signal(const struct workload *workload); /* It returns 0 if there was none. */
const struct rusage *workload_usage(const struct workload *workload);
/* A command that never started is ended. One that runs is left running. */
void workload_free(struct workload *workload);
DEFINE_CLEANUP(workload, workload_free)
