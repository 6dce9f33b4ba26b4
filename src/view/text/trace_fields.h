/* What follows the thread on a line of `trace`, for events other than system calls. */
#pragma once

#include "perfdata/tracepoints/tracepoint.h"
#include "session/session.h"

/* "sched:sched_process_exec(filename: "/bin/sh", pid: 7)", "minfault [main+0x4] => ..." */
struct error *trace_write_event(struct tracepoints *tracepoints, const struct hit *hit,
                                bool kernel_format, struct output *out);

/* A line for each of the first `limit` functions, inlined ones included. */
struct error *trace_write_stack(const struct stack *stack, uint32_t limit, bool skip_kernel,
                                struct output *out);
