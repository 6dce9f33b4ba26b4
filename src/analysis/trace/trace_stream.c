#include "analysis/trace/trace_stream.h"

#include "base/clock.h"

#include <fnmatch.h>

enum { STACK_DEFAULT = 127 };
/* A call that blocks for this long is shown before it returns, even if nothing else happens. */
#define BLOCKED_NS (500 * NS_PER_MS)

bool syscall_choice_has(const struct syscall_choice *choice, const char *name)
{
    VEC_EACH (pattern, &choice->patterns)
        if (!fnmatch(*pattern, name, 0))
            return !choice->is_negated;
    return choice->is_negated || !choice->patterns.count;
}

struct error *trace_stream_start(struct trace_stream *stream)
{
    const struct trace_options *options = stream->options;
    const struct recording_header *header = recording_header(session_recording(stream->session));
    TRY(tracepoints_new(header, &stream->tracepoints));
    TRY(probe_pairs_find(&stream->pairs, header));
    stream->log =
        (struct syscall_log){stream->tracepoints, machine_arch(session_machine(stream->session)),
                             options->only_summary || options->with_summary};
    stream->has_durations = stream->pairs.all.count > 0;
    VEC_EACH (event, &header->events) {
        enum syscall_role role = SYSCALL_OTHER;
        TRY(syscall_log_role(&stream->log, *event, &role));
        stream->has_durations |= role == SYSCALL_EXIT && !options->no_syscalls;
    }
    return NULL;
}

void trace_stream_cleanup(struct trace_stream *stream)
{
    syscall_log_cleanup(&stream->log);
    probe_pairs_cleanup(&stream->pairs);
    tracepoints_cleanup(&stream->tracepoints);
    table_cleanup(&stream->shown_strings);
    vec_cleanup(&stream->lines_by_event);
}

static struct error *show(struct trace_stream *stream, const struct trace_line *line)
{
    stream->is_done |= ++stream->lines == stream->options->max_lines;
    return stream->show(stream->context, line);
}

/* Another line must not overtake a call that began before it. */
static struct error *show_waiting_entry(struct trace_stream *stream)
{
    const struct syscall_thread *thread = TAKE(stream->unshown);
    if (!thread || stream->is_done)
        return NULL;
    const struct syscall_call *call = &thread->call;
    TRY_ALLOC(table_put(&stream->shown_strings, (uint32_t)thread->tid, 1 + call->string_count));
    return show(stream, &(struct trace_line){TRACE_ENTRY, call->entry_time, NO_DURATION,
                                             thread->comm, thread->tid, call, true});
}

static struct event_limits limits_of(const struct trace_stream *stream, const struct event *event)
{
    const struct trace_options *options = stream->options;
    return event->index < options->limits.count ? options->limits.items[event->index]
                                                : (struct event_limits){0};
}

/* Gives the line its stack, and makes way for it. `*is_shown` says whether it is still wanted. */
static struct error *prepare_line(struct trace_stream *stream, struct trace_line *line,
                                  bool *is_shown)
{
    const struct event *event = line->hit->sample.event;
    uint64_t limit = limits_of(stream, event).stack ?: stream->options->max_stack ?: STACK_DEFAULT;
    line->max_frames = (uint32_t)MIN(limit, UINT32_MAX);
    if (event_has_stacks(event))
        TRY(hit_stack(line->hit, STACK_UNWOUND_MAX, &line->stack));
    *is_shown = line->stack.count >= stream->options->min_stack;
    if (*is_shown)
        TRY(show_waiting_entry(stream));
    *is_shown &= !stream->is_done;
    return NULL;
}

static bool is_too_brief(const struct trace_options *options, uint64_t duration)
{
    return options->min_duration_ms > 0 &&
           (duration == NO_DURATION || (double)duration < options->min_duration_ms * NS_PER_MS);
}

static struct error *show_exit(struct trace_stream *stream, const struct hit *hit,
                               const struct syscall_thread *thread)
{
    const struct syscall_call *call = &thread->call;
    uint64_t shown_strings = table_get(&stream->shown_strings, (uint32_t)thread->tid);
    table_remove(&stream->shown_strings, (uint32_t)thread->tid);
    bool is_continued = shown_strings || !call->has_entry, is_shown = false;
    /* A path may have been learnt since the entry was shown. */
    struct trace_line line = {is_continued ? TRACE_EXIT : TRACE_CALL,
                              is_continued ? call->exit_time : call->entry_time,
                              call->has_entry ? call->exit_time - call->entry_time : NO_DURATION,
                              thread->comm,
                              thread->tid,
                              call,
                              call->has_entry
                                  ? !shown_strings || call->string_count >= shown_strings
                                  : call->argv.size > 0,
                              hit};
    if (is_too_brief(stream->options, line.duration) ||
        (stream->options->only_failures && !syscall_failed(call)))
        return NULL;
    TRY(prepare_line(stream, &line, &is_shown));
    return is_shown ? show(stream, &line) : NULL;
}

static struct error *take_syscall(struct trace_stream *stream, const struct hit *hit,
                                  enum syscall_role role)
{
    const struct trace_options *options = stream->options;
    /* Its exit was lost, and the entry is about to be replaced. */
    if (role == SYSCALL_ENTRY && stream->unshown && stream->unshown->tid == hit->sample.tid)
        TRY(show_waiting_entry(stream));
    struct syscall_thread *thread = NULL;
    TRY(syscall_log_add(&stream->log, hit, &thread));
    struct syscall_call *call = &thread->call;
    if (role == SYSCALL_ENTRY)
        descriptors_name(options->descriptors, hit->sample.pid, call);
    else if (role == SYSCALL_EXIT)
        TRY(descriptors_follow(options->descriptors, hit->sample.pid, call));
    else
        return NULL;
    if (role == SYSCALL_EXIT && stream->unshown == thread)
        stream->unshown = NULL;
    if (!syscall_choice_has(&options->syscalls, call->syscall->name))
        return NULL;
    stream->first_time = stream->first_time ?: hit->sample.time;
    if (role == SYSCALL_EXIT) {
        bool is_first_exec =
            !stream->lines && !call->has_entry && !strcmp(call->syscall->name, "execve");
        for (char *const *word = options->command; is_first_exec && word && *word; word++)
            output_bytes(&call->argv, *word, strlen(*word) + 1);
        TRY(syscall_log_count(&stream->log, thread));
        return options->only_summary ? NULL : show_exit(stream, hit, thread);
    }
    table_remove(&stream->shown_strings, (uint32_t)thread->tid);
    /* With these, only its exit tells whether a call is shown. */
    if (options->only_summary || options->only_failures || options->min_duration_ms > 0 ||
        options->min_stack)
        return NULL;
    TRY(show_waiting_entry(stream));
    stream->unshown = thread;
    return syscall_never_returns(call) ? show_waiting_entry(stream) : NULL;
}

/* Counts a line against its event's nr=N. The trace ends when no event may have another. */
static struct error *count_against_limit(struct trace_stream *stream, const struct event *event,
                                         bool *is_shown)
{
    const struct trace_options *options = stream->options;
    uint64_t limit = limits_of(stream, event).lines;
    if (!limit)
        return NULL;
    TRY_ALLOC(VEC_RESIZE(&stream->lines_by_event, options->limits.count));
    *is_shown = ++stream->lines_by_event.items[event->index] <= limit;
    bool all_spent = true;
    for (size_t i = 0; i < options->limits.count; i++)
        all_spent &= options->limits.items[i].lines &&
                     stream->lines_by_event.items[i] >= options->limits.items[i].lines;
    stream->is_done |= all_spent;
    return NULL;
}

static struct error *take_event(struct trace_stream *stream, const struct hit *hit)
{
    const struct sample *sample = &hit->sample;
    struct trace_line line = {TRACE_EVENT,    sample->time, 0,
                              hit->task.comm, sample->tid,  .hit = hit};
    bool is_shown = false;
    stream->first_time = stream->first_time ?: sample->time;
    TRY(probe_pairs_add(&stream->pairs, sample, &line.duration));
    if (stream->options->only_summary || (probe_pairs_has(&stream->pairs, sample->event) &&
                                          is_too_brief(stream->options, line.duration)))
        return NULL;
    TRY(prepare_line(stream, &line, &is_shown));
    if (is_shown)
        TRY(count_against_limit(stream, sample->event, &is_shown));
    return is_shown ? show(stream, &line) : NULL;
}

static struct error *take_hit(void *context, const struct hit *hit, UNUSED struct output *out)
{
    struct trace_stream *stream = context;
    VEC_EACH (pid, &stream->options->hidden_pids)
        if ((int32_t)*pid == hit->sample.pid || (int32_t)*pid == hit->sample.tid)
            return NULL;
    stream->hits++;
    enum syscall_role role = SYSCALL_OTHER;
    TRY(syscall_log_role(&stream->log, hit->sample.event, &role));
    if (role != SYSCALL_OTHER)
        return stream->options->no_syscalls ? NULL : take_syscall(stream, hit, role);
    return take_event(stream, hit);
}

static struct error *take_side(void *context, UNUSED const struct perf_event_header *record,
                               const struct side_record *decoded, UNUSED const struct task *task,
                               UNUSED struct output *out)
{
    struct trace_stream *stream = context;
    TRY(descriptors_follow_record(stream->options->descriptors, decoded));
    if (decoded->type == PERF_RECORD_EXIT) {
        if (stream->unshown && stream->unshown->tid == decoded->task.tid)
            TRY(show_waiting_entry(stream));
        table_remove(&stream->shown_strings, (uint32_t)decoded->task.tid);
        syscall_log_forget(&stream->log, decoded->task.tid);
    } else if (decoded->type == PERF_RECORD_LOST) {
        TRY(show_waiting_entry(stream));
        syscall_log_drop_entries(&stream->log);
        probe_pairs_drop_entries(&stream->pairs);
        if (!stream->options->only_summary)
            return stream->show(stream->context,
                                &(struct trace_line){TRACE_LOSS, .lost = decoded->lost});
    }
    return NULL;
}

struct error *trace_stream_step(struct trace_stream *stream, bool *ended)
{
    struct visitor visitor = {HIT_EVERYTHING,    VISIT_SERIAL,      .hit = take_hit,
                              .side = take_side, .context = stream, .stop = &stream->is_done};
    uint64_t hits = stream->hits;
    TRY(session_visit_step(stream->session, &visitor, ended));
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    stream->last_hit = stream->hits > hits ? now : stream->last_hit;
    if (*ended || now - stream->last_hit > BLOCKED_NS)
        TRY(show_waiting_entry(stream));
    if (*ended)
        syscall_log_sort(&stream->log);
    return NULL;
}
