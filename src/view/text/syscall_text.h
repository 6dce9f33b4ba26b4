/* A system call's arguments and result, and the summary of all calls, as `trace` shows them. */
#pragma once

#include "analysis/trace/syscall_log.h"

/* "dfd: CWD, filename: /etc/hosts, flags: RDONLY|CLOEXEC". As in perf, zeros are left out. */
void syscall_write_arguments(const struct syscall_call *call, struct output *out);
/* "3", or "-1 ENOENT (No such file or directory)". */
void syscall_write_result(const struct syscall_call *call, struct output *out);
/* `log` is sorted. */
void syscall_write_summary(const struct syscall_log *log, bool with_errnos, struct output *out);
