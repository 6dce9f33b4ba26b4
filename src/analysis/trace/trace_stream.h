/* Chooses the lines of `locus trace`: one for each system call or event, in order of time. */
#pragma once

#include "analysis/trace/descriptors.h"
#include "analysis/trace/probe_pairs.h"

/* Which system calls to show. Zeroed is all. */
struct syscall_choice {
    string_vec patterns;
    bool is_negated;
};

bool syscall_choice_has(const struct syscall_choice *choice, const char *name);

/* These come from an event's terms. A limit of 0 is none, here and below. */
struct event_limits {
    uint64_t lines, stack;
};

/* They are borrowed for the stream's life. */
struct trace_options {
    struct syscall_choice syscalls;
    bool no_syscalls;
    u32_vec hidden_pids;
    VEC(struct event_limits) limits; /* by event; empty for a recording */
    uint64_t max_lines, max_stack, min_stack;
    double min_duration_ms;
    bool only_failures, only_summary, with_summary;
    struct descriptors *descriptors; /* It starts with those that were open before. */
    char *const *command; /* These are the arguments of the first exec, which is seen too late. */
};

enum trace_line_kind {
    TRACE_ENTRY, /* A system call is entered, and has not returned in time for one line. */
    TRACE_CALL,
    TRACE_EXIT, /* A call returns whose entry was shown earlier, or not seen. */
    TRACE_EVENT,
    TRACE_LOSS,
};

struct trace_line {
    enum trace_line_kind kind;
    uint64_t time, duration;
    const char *comm;
    int32_t tid;
    const struct syscall_call *call;
    bool with_arguments;
    const struct hit *hit;
    struct stack stack;
    uint32_t max_frames;
    uint64_t lost;
};

typedef struct error *trace_line_visitor(void *context, const struct trace_line *line);

/* Set the first four, and call trace_stream_start. */
struct trace_stream {
    const struct trace_options *options;
    struct session *session;
    trace_line_visitor *show;
    void *context;

    struct tracepoints *tracepoints;
    struct syscall_log log;
    struct probe_pairs pairs;
    uint64_t first_time; /* This is of the first event or call that was asked for. */
    bool has_durations;  /* Some lines may have one. */
    bool is_done;        /* A limit has ended it. */

    /* The rest is private. */
    struct syscall_thread *unshown; /* Its entry waits to share a line with its exit. */
    struct table shown_strings;     /* by tid: 1 + the strings that its entry was shown with */
    u64_vec lines_by_event;
    uint64_t lines, hits, last_hit;
};

struct error *trace_stream_start(struct trace_stream *stream);
/* Shows the lines of one round of a live recording, or of a whole file. */
struct error *trace_stream_step(struct trace_stream *stream, bool *ended);
void trace_stream_cleanup(struct trace_stream *stream);
