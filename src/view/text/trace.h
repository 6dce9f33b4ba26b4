/* The stream of `locus trace`: a line for each system call or event, in order of time. */
#pragma once

#include "analysis/trace/syscall_log.h"
#include "events/trace_events.h"

/* Borrowed for the trace's life. */
struct trace_options {
    struct syscall_choice syscalls;
    bool no_syscalls;
    u32_vec hidden_pids;
    const struct event_list *events; /* for their own limits; NULL for a recording */
    uint64_t max_lines;              /* 0 for no limit, like the next two */
    uint64_t max_stack, min_stack;
    double min_duration_ms;
    bool only_failures, only_summary, with_summary, with_errnos;
    bool whole_times, no_comm, kernel_format, kernel_frames;
};

struct trace;

struct error *trace_new(struct session *session, const struct trace_options *options,
                        struct output *out, struct trace **trace);
void trace_free(struct trace *trace);
DEFINE_CLEANUP(trace, trace_free)

/* Prints all of the session, or as much as the limits allow, and then the summary. */
struct error *trace_print(struct trace *trace);
/* Whether a limit ended it. */
bool trace_reached_limit(const struct trace *trace);
