#include "view/text/trace.h"

#include "base/clock.h"
#include "view/text/syscall_text.h"
#include "view/text/trace_fields.h"

#include <inttypes.h>

enum { RESULT_COLUMN = 70, STACK_DEFAULT = 127, NS_PER_MICROSECOND = 1000 };
/* A call that blocks for this long is shown before it returns, even if nothing else happens. */
#define BLOCKED_NS (500 * NS_PER_MS)
#define NO_DURATION UINT64_MAX

struct trace {
    const struct trace_options *options;
    struct session *session;
    struct output *out;
    struct output line; /* built apart, to be measured and taken back */
    struct tracepoints *tracepoints;
    struct syscall_log log;
    struct syscall_thread *unshown; /* its entry waits to share a line with its exit */
    struct table shown_strings;     /* by tid: 1 + the strings that its entry was shown with */
    u64_vec lines_by_event;
    uint64_t first_time, lines, hits;
    bool has_syscalls, is_done;
};

struct error *trace_new(struct session *session, const struct trace_options *options,
                        struct output *out, struct trace **trace)
{
    AUTO(trace) struct trace *made = calloc(1, sizeof *made);
    TRY_ALLOC(made);
    *made = (struct trace){options, session, out};
    const struct recording_header *header = recording_header(session_recording(session));
    TRY(tracepoints_new(header, &made->tracepoints));
    made->log = (struct syscall_log){made->tracepoints, machine_arch(session_machine(session)),
                                     options->only_summary || options->with_summary};
    VEC_EACH (event, &header->events) {
        enum syscall_role role = SYSCALL_OTHER;
        TRY(syscall_log_role(&made->log, *event, &role));
        made->has_syscalls |= role == SYSCALL_EXIT && !options->no_syscalls;
    }
    *trace = TAKE(made);
    return NULL;
}

void trace_free(struct trace *trace)
{
    syscall_log_cleanup(&trace->log);
    tracepoints_free(trace->tracepoints);
    output_cleanup(&trace->line);
    table_cleanup(&trace->shown_strings);
    vec_cleanup(&trace->lines_by_event);
    free(trace);
}

static void write_ms(struct output *out, uint64_t ns, unsigned columns)
{
    uint64_t microseconds = (ns + NS_PER_MICROSECOND / 2) / NS_PER_MICROSECOND;
    output_decimal(out, microseconds / 1000, columns - strlen(".000"), ' ');
    output_char(out, '.');
    output_decimal(out, microseconds % 1000, 3, '0');
}

/* Starts a line. Returns where its text after the thread begins. */
static size_t begin_line(struct trace *trace, uint64_t time, uint64_t duration, const char *comm,
                         int32_t tid)
{
    struct output *line = &trace->line;
    line->size = 0;
    write_ms(line, time - (trace->options->whole_times ? 0 : MIN(time, trace->first_time)), 10);
    if (duration != NO_DURATION) {
        output_string(line, " (");
        write_ms(line, duration, 6);
        output_string(line, " ms): ");
    } else {
        output_string(line, trace->has_syscalls ? " (         ): " : " ");
    }
    if (!trace->options->no_comm) {
        output_printable(line, comm);
        output_char(line, '/');
    }
    output_printf(line, "%d ", tid);
    return line->size;
}

static struct error *end_line(struct trace *trace)
{
    output_char(&trace->line, '\n');
    TRY(output_flush(&trace->line));
    output_bytes(trace->out, trace->line.data, trace->line.size);
    trace->is_done |= ++trace->lines == trace->options->max_lines;
    return NULL;
}

static void write_call(struct trace *trace, const struct syscall_call *call, size_t start,
                       bool with_arguments)
{
    struct output *line = &trace->line;
    output_string(line, call->syscall->name);
    output_char(line, '(');
    if (with_arguments)
        syscall_write_arguments(call, line);
    output_char(line, ')');
    output_repeat(line, ' ', RESULT_COLUMN - MIN(RESULT_COLUMN - 1, line->size - start));
}

static bool never_returns(const struct syscall_call *call)
{
    return !strcmp(call->syscall->name, "exit") || !strcmp(call->syscall->name, "exit_group");
}

/* Another line must not overtake a call that began before it. */
static struct error *show_waiting_entry(struct trace *trace)
{
    const struct syscall_thread *thread = TAKE(trace->unshown);
    if (!thread || trace->is_done)
        return NULL;
    const struct syscall_call *call = &thread->call;
    size_t start = begin_line(trace, call->entry_time, NO_DURATION, thread->comm, thread->tid);
    write_call(trace, call, start, true);
    output_string(&trace->line, never_returns(call) ? "= ?" : "...");
    TRY_ALLOC(table_put(&trace->shown_strings, (uint32_t)thread->tid, 1 + call->string_count));
    return end_line(trace);
}

static const struct event_spec *spec_of(const struct trace *trace, const struct event *event)
{
    const struct event_list *events = trace->options->events;
    return events && event->index < events->specs.count ? &events->specs.items[event->index] : NULL;
}

/* Sets `*is_shallow` if the hit is to be left out for its stack. */
static struct error *find_stack(const struct trace *trace, const struct hit *hit,
                                struct stack *stack, bool *is_shallow)
{
    *stack = (struct stack){0};
    if (event_has_stacks(hit->sample.event))
        TRY(hit_stack(hit, STACK_UNWOUND_MAX, stack));
    *is_shallow = stack->count < trace->options->min_stack;
    return NULL;
}

static struct error *show_stack(struct trace *trace, const struct hit *hit,
                                const struct stack *stack, bool skip_kernel)
{
    const struct event_spec *spec = spec_of(trace, hit->sample.event);
    uint64_t own = spec ? spec->call_graph.max_stack : 0;
    uint64_t limit = own ?: trace->options->max_stack ?: STACK_DEFAULT;
    return trace_write_stack(stack, (uint32_t)MIN(limit, UINT32_MAX), skip_kernel, trace->out);
}

static struct error *show_exit(struct trace *trace, const struct hit *hit,
                               const struct syscall_thread *thread)
{
    const struct trace_options *options = trace->options;
    const struct syscall_call *call = &thread->call;
    uint64_t duration = call->has_entry ? call->exit_time - call->entry_time : NO_DURATION;
    uint64_t shown_strings = table_get(&trace->shown_strings, (uint32_t)thread->tid);
    table_remove(&trace->shown_strings, (uint32_t)thread->tid);
    bool is_brief = options->min_duration_ms > 0 &&
                    (!call->has_entry || (double)duration < options->min_duration_ms * NS_PER_MS);
    if (is_brief || (options->only_failures && !syscall_failed(call)))
        return NULL;
    struct stack stack;
    bool is_shallow = false;
    TRY(find_stack(trace, hit, &stack, &is_shallow));
    if (is_shallow)
        return NULL;
    TRY(show_waiting_entry(trace));
    if (trace->is_done)
        return NULL;

    bool is_continued = shown_strings || !call->has_entry;
    size_t start = begin_line(trace, is_continued ? call->exit_time : call->entry_time, duration,
                              thread->comm, thread->tid);
    output_string(&trace->line, is_continued ? " ... [continued]: " : "");
    /* A path may have been learnt since the entry was shown. */
    write_call(trace, call, start,
               call->has_entry && (!shown_strings || call->string_count >= shown_strings));
    output_string(&trace->line, "= ");
    syscall_write_result(call, &trace->line);
    TRY(end_line(trace));
    return show_stack(trace, hit, &stack, !options->kernel_frames);
}

static struct error *take_syscall(struct trace *trace, const struct hit *hit,
                                  enum syscall_role role)
{
    const struct trace_options *options = trace->options;
    /* Its exit was lost, and the entry is about to be replaced. */
    if (role == SYSCALL_ENTRY && trace->unshown && trace->unshown->tid == hit->sample.tid)
        TRY(show_waiting_entry(trace));
    struct syscall_thread *thread = NULL;
    TRY(syscall_log_add(&trace->log, hit, &thread));
    const struct syscall_call *call = &thread->call;
    if (role == SYSCALL_EXIT && trace->unshown == thread)
        trace->unshown = NULL;
    if (role == SYSCALL_STRINGS || !syscall_choice_has(&options->syscalls, call->syscall->name))
        return NULL;
    if (role == SYSCALL_EXIT) {
        TRY(syscall_log_count(&trace->log, thread));
        return options->only_summary ? NULL : show_exit(trace, hit, thread);
    }
    table_remove(&trace->shown_strings, (uint32_t)thread->tid);
    /* With these, only its exit tells whether a call is shown. */
    if (options->only_summary || options->only_failures || options->min_duration_ms > 0 ||
        options->min_stack)
        return NULL;
    TRY(show_waiting_entry(trace));
    trace->unshown = thread;
    return never_returns(call) ? show_waiting_entry(trace) : NULL;
}

/* Counts a line against its event's nr=N. The trace ends when no event may have another. */
static struct error *count_against_limit(struct trace *trace, const struct event *event,
                                         bool *is_over)
{
    const struct event_spec *spec = spec_of(trace, event);
    *is_over = false;
    if (!spec || !spec->max_events)
        return NULL;
    const struct event_list *events = trace->options->events;
    TRY_ALLOC(VEC_RESIZE(&trace->lines_by_event, events->specs.count));
    *is_over = ++trace->lines_by_event.items[event->index] > spec->max_events;
    bool all_spent = true;
    for (size_t i = 0; i < events->specs.count; i++)
        all_spent &= events->specs.items[i].max_events &&
                     trace->lines_by_event.items[i] >= events->specs.items[i].max_events;
    trace->is_done |= all_spent;
    return NULL;
}

static struct error *show_event(struct trace *trace, const struct hit *hit)
{
    struct stack stack;
    bool is_left_out = false;
    TRY(find_stack(trace, hit, &stack, &is_left_out));
    if (!is_left_out)
        TRY(show_waiting_entry(trace));
    if (is_left_out || trace->is_done)
        return NULL;
    TRY(count_against_limit(trace, hit->sample.event, &is_left_out));
    if (is_left_out)
        return NULL;
    begin_line(trace, hit->sample.time, NO_DURATION, hit->task.comm, hit->sample.tid);
    TRY(trace_write_event(trace->tracepoints, hit, trace->options->kernel_format, &trace->line));
    TRY(end_line(trace));
    return show_stack(trace, hit, &stack, false);
}

static struct error *take_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct trace *trace = context;
    VEC_EACH (pid, &trace->options->hidden_pids)
        if ((int32_t)*pid == hit->sample.pid || (int32_t)*pid == hit->sample.tid)
            return NULL;
    if (!trace->hits++)
        trace->first_time = hit->sample.time;
    enum syscall_role role = SYSCALL_OTHER;
    TRY(syscall_log_role(&trace->log, hit->sample.event, &role));
    if (role != SYSCALL_OTHER)
        return trace->options->no_syscalls ? NULL : take_syscall(trace, hit, role);
    return trace->options->only_summary ? NULL : show_event(trace, hit);
}

static struct error *take_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *decoded, UNUSED const struct task *task,
                               struct output *out)
{
    struct trace *trace = context;
    if (decoded->type == PERF_RECORD_EXIT) {
        if (trace->unshown && trace->unshown->tid == decoded->task.tid)
            TRY(show_waiting_entry(trace));
        table_remove(&trace->shown_strings, (uint32_t)decoded->task.tid);
        syscall_log_forget(&trace->log, decoded->task.tid);
    } else if (decoded->type == PERF_RECORD_LOST) {
        TRY(show_waiting_entry(trace));
        syscall_log_drop_entries(&trace->log);
        if (!trace->options->only_summary)
            output_printf(out, "LOST %" PRIu64 " events!\n", decoded->lost);
    }
    return NULL;
}

struct error *trace_print(struct trace *trace)
{
    const struct trace_options *options = trace->options;
    struct replay replay = {take_hit,       take_side,         trace,
                            .serial = true, .out = trace->out, .stop = &trace->is_done};
    uint64_t last_hit = 0;
    for (bool ended = false; !ended;) {
        uint64_t hits = trace->hits;
        TRY(session_replay_step(trace->session, &replay, &ended));
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        last_hit = trace->hits > hits ? now : last_hit;
        if (ended || (options->events && now - last_hit > BLOCKED_NS))
            TRY(show_waiting_entry(trace));
        TRY(output_flush(trace->out));
    }
    if (trace->log.keeps_totals) {
        syscall_log_sort(&trace->log);
        syscall_write_summary(&trace->log, options->with_errnos, trace->out);
    }
    return output_flush(trace->out);
}

bool trace_reached_limit(const struct trace *trace)
{
    return trace->is_done;
}
