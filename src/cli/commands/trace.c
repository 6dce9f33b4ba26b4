/* locus trace: a live stream of system calls, tracepoints and probes. */
#include "view/text/trace.h"

#include "base/file.h"
#include "cli/input.h"
#include "cli/recording/record_setup.h"
#include "cli/stop_signals.h"
#include "events/counts.h"
#include "events/trace_events.h"
#include "perfdata/reading/overwrite.h"
#include "record/live_feed.h"

#include <errno.h>
#include <fcntl.h>

/* Root's rings are larger than record's, since every call of a busy program is an event. */
enum {
    ROOT_RING_SIZE = 8 << 20,
    ROOT_STACK_RING_SIZE = 128 << 20,
    ROOT_RINGS_SIZE = 256 << 20,
    MEMORY_SHARE = 16 /* the rings take at most one part in this many */
};

struct trace_command_options {
    event_requests events;
    struct target_options target;
    struct input_options input;
    struct trace_options trace;
    struct trace_style style;
    struct call_graph call_graph;
    const char *output, *faults, *hidden_pids;
    enum tristate syscalls;
    uint32_t ring_pages;
    struct delay_request delay;
    bool with_callers, no_effect;
};

#define FIELD(name) offsetof(struct trace_command_options, name)

static const struct option_spec choice_specs[] = {
    {0, "syscalls", OPTION_TRISTATE, FIELD(syscalls), NULL,
     "show system calls (the default unless -e names only events)"},
    {'F', "pf", OPTION_STRING, FIELD(faults), "all|min|maj", "show page faults"},
    {0, "duration", OPTION_REAL, FIELD(trace.min_duration_ms), "MS",
     "show only calls that take this long"},
    {0, "failure", OPTION_FLAG, FIELD(trace.only_failures), NULL, "show only calls that fail"},
    {0, "filter-pids", OPTION_STRING, FIELD(hidden_pids), "PIDS", "leave out these processes"},
    {0, "no-inherit", OPTION_FLAG, FIELD(target.no_inherit), NULL, "leave out child processes"},
    {0, "max-events", OPTION_NUMBER, FIELD(trace.max_lines), "N", "stop after N lines"},
    {'D', "delay", OPTION_CUSTOM, FIELD(delay), "MS", "start tracing this late",
     delay_option_parse},
    {'m', "mmap-pages", OPTION_CUSTOM, FIELD(ring_pages), "SIZE", "each buffer's pages, or size",
     ring_pages_parse},
    {0},
};

static const struct option_spec output_specs[] = {
    {0, "max-stack", OPTION_NUMBER, FIELD(trace.max_stack), "N", "show up to N callers"},
    {0, "min-stack", OPTION_NUMBER, FIELD(trace.min_stack), "N",
     "show only what has at least N callers"},
    {'g', NULL, OPTION_FLAG, FIELD(with_callers), NULL, "show callers, unwound as by record -g"},
    {0, "call-graph", OPTION_CUSTOM, FIELD(call_graph), "MODE",
     "find callers by fp, dwarf[,SIZE], auto or lbr", call_graph_option_parse},
    {0, "kernel-syscall-graph", OPTION_FLAG, FIELD(style.kernel_frames), NULL,
     "show a system call's kernel frames too"},
    {'s', "summary", OPTION_FLAG, FIELD(trace.only_summary), NULL,
     "show only the totals of each call, by thread and for all"},
    {'S', "with-summary", OPTION_FLAG, FIELD(trace.with_summary), NULL,
     "show the calls, then the totals"},
    {0, "errno-summary", OPTION_FLAG, FIELD(style.with_errnos), NULL, "count each errno too"},
    {'T', "time", OPTION_FLAG, FIELD(style.whole_times), NULL, "show times since boot"},
    {0, "no-comm", OPTION_FLAG, FIELD(style.no_comm), NULL, "show threads by id alone"},
    {0, "libtraceevent_print", OPTION_FLAG, FIELD(style.kernel_format), NULL,
     "show tracepoints in the kernel's own format"},
    {0, "sort-events", OPTION_FLAG, FIELD(no_effect), NULL,
     "no effect: events are always in order"},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE", "write to FILE, not to standard error"},
    {'i', "input", OPTION_STRINGS, FIELD(input.paths), "FILE", "show a recording; trace nothing"},
    {0},
};

struct tracing {
    struct invocation *invocation;
    struct trace_command_options *options;
    struct chosen_events events;
    struct descriptors descriptors;
    struct target target;
    struct recorder *recorder;
    struct file_draft draft;
    int fd;
    struct output out;
    bool reached_limit;
};

static void tracing_cleanup(struct tracing *tracing)
{
    recorder_free(tracing->recorder);
    subject_cleanup(&tracing->target);
    chosen_events_cleanup(&tracing->events);
    descriptors_cleanup(&tracing->descriptors);
    file_draft_cleanup(&tracing->draft);
    fd_cleanup(&tracing->fd);
    output_cleanup(&tracing->out);
}

/* Leaves in `events` only the requests for what is no system call. */
static struct error *separate_syscalls(struct tracing *tracing)
{
    struct trace_command_options *options = tracing->options;
    size_t kept = 0;
    VEC_EACH (request, &options->events) {
        if (!request->is_filter)
            TRY(syscall_choice_take(&options->trace.syscalls, &tracing->events.list.arena,
                                    request->text, &request->text));
        if (*request->text)
            options->events.items[kept++] = *request;
    }
    options->events.count = kept;
    bool is_implied = !kept || options->trace.syscalls.patterns.count ||
                      options->trace.only_summary || options->trace.with_summary;
    options->trace.no_syscalls = options->syscalls ? options->syscalls == TRISTATE_NO : !is_implied;
    return NULL;
}

static struct error *add_faults(struct tracing *tracing)
{
    const char *kind = tracing->options->faults;
    bool is_all = !strcmp(kind, "all");
    if (!is_all && strcmp(kind, "min") != 0 && strcmp(kind, "maj") != 0)
        return error_new(ERROR_USAGE, "-F takes all, min or maj, not '%s'", kind);
    if (is_all || !strcmp(kind, "maj"))
        TRY(event_list_parse(&tracing->events.list, "major-faults", NULL));
    if (is_all || !strcmp(kind, "min"))
        TRY(event_list_parse(&tracing->events.list, "minor-faults", NULL));
    return NULL;
}

static struct error *choose_events(struct tracing *tracing)
{
    struct trace_command_options *options = tracing->options;
    struct trace_options *trace = &options->trace;
    if (options->with_callers && !options->call_graph.mode)
        options->call_graph = call_graph_default();
    TRY(chosen_events_parse(&tracing->events, &options->events, tracing->invocation->notes));
    if (options->faults)
        TRY(add_faults(tracing));
    if (!trace->no_syscalls)
        TRY(trace_add_syscalls(&tracing->events.list, &trace->syscalls, !trace->only_summary,
                               &tracing->events.sources, tracing->invocation->notes));
    if (!tracing->events.list.specs.count)
        return error_new(ERROR_USAGE, "with --no-syscalls, name what to trace with -e or -F");
    VEC_EACH (spec, &tracing->events.list.specs) {
        /* Frame pointers would give one frame for most programs, so asking for a depth unwinds. */
        bool wants_stack = spec->call_graph.max_stack || trace->max_stack || trace->min_stack;
        if (wants_stack && !spec->call_graph.mode && !options->call_graph.mode)
            spec->call_graph.mode = call_graph_default().mode;
        TRY_ALLOC(VEC_PUSH(&trace->limits,
                           (struct event_limits){spec->max_events, spec->call_graph.max_stack}));
        if (spec->attr.type == PERF_TYPE_SOFTWARE && !event_is_clock(spec) &&
            !spec->attr.sample_period)
            spec->attr.sample_period = 1;
    }
    return NULL;
}

static struct error *hide_processes(void *context, struct event_list *events)
{
    const struct tracing *tracing = context;
    return trace_exclude_processes(events, &tracing->options->trace.hidden_pids);
}

/* Each line that we print makes the terminal work, which would be more lines. */
static struct error *hide_ourselves(struct tracing *tracing)
{
    u32_vec *hidden = &tracing->options->trace.hidden_pids;
    if (tracing->target.kind != TARGET_CPUS && tracing->target.kind != TARGET_USER)
        return NULL;
    TRY_ALLOC(VEC_PUSH(hidden, (uint32_t)getpid()));
    pid_t server = terminal_server(tracing->out.fd);
    if (!server)
        return NULL;
    note(tracing->invocation->notes, NOTE_INFO,
         "process %d serves this terminal and is left out. To see it, use -o.", server);
    TRY_ALLOC(VEC_PUSH(hidden, (uint32_t)server));
    return NULL;
}

static uint32_t choose_ring_pages(const struct tracing *tracing)
{
    if (tracing->options->ring_pages || geteuid())
        return tracing->options->ring_pages;
    bool copies_stacks = tracing->options->call_graph.mode > CALL_GRAPH_FP;
    VEC_EACH (spec, &tracing->events.list.specs)
        copies_stacks |= spec->call_graph.mode > CALL_GRAPH_FP;
    size_t size = copies_stacks ? ROOT_STACK_RING_SIZE : ROOT_RING_SIZE;
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    while (size * tracing->target.cpus.count > MIN(ROOT_RINGS_SIZE, memory / MEMORY_SHARE))
        size /= 2;
    return (uint32_t)(size / (size_t)getpagesize());
}

static struct error *open_recorder(struct tracing *tracing)
{
    struct trace_command_options *options = tracing->options;
    struct invocation *invocation = tracing->invocation;
    TRY(subject_open(&tracing->target, &options->target, invocation, false));
    TRY(hide_ourselves(tracing));
    /* What changes while tracing is off would leave wrong paths. */
    if (!options->trace.no_syscalls && !options->delay.starts_disabled)
        TRY(trace_read_descriptors(&tracing->target, &tracing->descriptors));
    options->trace.command = tracing->target.kind == TARGET_COMMAND ? invocation->argv : NULL;
    struct recorder_options recording = {
        .events = &tracing->events.list,
        .target = &tracing->target,
        .sampling = {.call_graph = options->call_graph, .data_addresses = options->faults},
        .ring_pages = choose_ring_pages(tracing),
        .round_ms = LIVE_ROUND_MS,
        .starts_disabled = options->delay.starts_disabled,
        .toggles_ms = options->delay.toggles_ms.items,
        .toggle_count = options->delay.toggles_ms.count,
        .no_evidence = true,
        .notes = invocation->notes,
        .before_start = hide_processes,
        .context = tracing,
    };
    return recorder_open(&recording, &tracing->recorder);
}

static struct error *print_session(struct tracing *tracing, const struct session_options *reading)
{
    AUTO(session) struct session *session = NULL;
    TRY(session_open(reading, &session));
    return trace_print(session, &tracing->options->trace, &tracing->options->style, &tracing->out,
                       &tracing->reached_limit);
}

static struct error *trace_live(struct tracing *tracing, struct session_options reading)
{
    struct trace_command_options *options = tracing->options;
    TRY(choose_events(tracing));
    TRY(open_recorder(tracing));
    if (tracing->fd >= 0 && ftruncate(tracing->fd, 0) && errno != EINVAL)
        return error_errno(errno, "cannot write %s", options->output);

    AUTO(saved_handlers) UNUSED struct saved_handlers saved = stop_signals_catch();
    struct live_feed feed = {0};
    TRY(live_feed_start(&feed, tracing->recorder, &reading));
    stop_signals_forward(tracing->recorder);
    struct error *error = live_feed_finish(&feed, print_session(tracing, &reading));
    stop_signals_forward(NULL);
    recorder_free(TAKE(tracing->recorder));
    bool ends_it = tracing->reached_limit || (error && error->errno_value == EPIPE);
    stop_signals_await_command(&tracing->target, ends_it);
    if (tracing->target.workload && !error && !ends_it)
        tracing->invocation->exit_status = workload_exit_status(tracing->target.workload);
    return error;
}

static struct error *trace_recording(struct tracing *tracing, const struct session_options *reading)
{
    const struct trace_command_options *options = tracing->options;
    const struct target_options *target = &options->target;
    TRY(input_require_one(&options->input));
    if (tracing->invocation->argc || options->events.count || options->faults || target->pids ||
        target->tids || target->user || target->cpus || target->cgroups || target->all_cpus)
        return error_new(ERROR_USAGE, "-i shows what was recorded: it takes no command, target or "
                                      "events, though -e may choose system calls");
    TRY(print_session(tracing, reading));
    return tracing->draft.path ? file_draft_commit(&tracing->draft) : NULL;
}

/* A live trace is for watching as it comes, so it is written in place, once tracing can begin. */
static struct error *open_output(struct tracing *tracing)
{
    const char *path = tracing->options->output;
    const string_vec *inputs = &tracing->options->input.paths;
    if (path)
        TRY(overwrite_refuse(path));
    if (!path) {
        tracing->out = output_to_shared(STDERR_FILENO, "standard error");
    } else if (inputs->count || !strcmp(path, "-")) {
        TRY(file_draft_open(&tracing->draft, path, 0666, inputs->items, inputs->count));
        tracing->out = output_to_shared(tracing->draft.fd, path);
    } else {
        if ((tracing->fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) < 0)
            return error_errno(errno, "cannot write %s", path);
        tracing->out = output_to_shared(tracing->fd, path);
    }
    return NULL;
}

static struct error *parse_pids(const char *text, u32_vec *pids)
{
    for (const char *at = text; at; at = strchr(at, ',') ? strchr(at, ',') + 1 : NULL) {
        char *end = NULL;
        long pid = strtol(at, &end, 10);
        if (end == at || pid < 0 || pid > INT32_MAX || (*end && *end != ','))
            return error_new(ERROR_USAGE, "'%s' is no list of process ids", text);
        TRY_ALLOC(VEC_PUSH(pids, (uint32_t)pid));
    }
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    struct trace_command_options *options = invocation->options;
    struct session_options reading = input_session_options(&options->input, 0, invocation);
    AUTO(tracing) struct tracing tracing = {invocation, options, .fd = -1};
    options->trace.descriptors = &tracing.descriptors;
    options->trace.only_summary |= options->style.with_errnos && !options->trace.with_summary;
    TRY(parse_pids(options->hidden_pids, &options->trace.hidden_pids));
    TRY(separate_syscalls(&tracing));
    TRY(open_output(&tracing));
    return options->input.paths.count ? trace_recording(&tracing, &reading)
                                      : trace_live(&tracing, reading);
}

static void free_options(void *context)
{
    struct trace_command_options *options = context;
    vec_cleanup(&options->events);
    vec_cleanup(&options->delay.toggles_ms);
    vec_cleanup(&options->trace.syscalls.patterns);
    vec_cleanup(&options->trace.hidden_pids);
    vec_cleanup(&options->trace.limits);
}

static const struct command trace_command = {
    .name = "trace",
    .summary = "Show system calls, tracepoints and probes as they happen",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description =
        "Prints a line on standard error for each system call or event of COMMAND or the target, "
        "in order of time, and exits with COMMAND's status. It never traces itself.\n\n"
        "-e takes system calls, events, patterns of either, and probes such as probe:./app:find:4. "
        "A list of system calls that starts with ! hides them. The term max-stack=N, or "
        "--max-stack, shows callers, with or without frame pointers. Probes on a function and on "
        "its %return are paired into durations, with a histogram at the end.",
    .examples = "locus trace -e 'open*' ls\n"
                "locus trace -s -p 1234\n"
                "locus trace -e 'probe:./app:find:4 key/max-stack=7/' ./app\n"
                "locus trace -a -e 'sched:*exec' --max-events 10",
    .groups = (const struct option_group[]){{"Events", event_option_specs, FIELD(events)},
                                            {"Target", target_option_specs, FIELD(target)},
                                            {"Choosing", choice_specs, 0},
                                            {"Output", output_specs, 0},
                                            {"Naming", input_option_specs, FIELD(input)},
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct trace_command_options),
    .run = run,
    .free_options = free_options,
};
REGISTER_COMMAND(trace_command);

static struct error *run_record(struct invocation *invocation)
{
    struct record_options *options = invocation->options;
    TRY_ALLOC(VEC_PUSH(&options->events,
                       (struct event_request){"raw_syscalls:sys_enter,raw_syscalls:sys_exit"}));
    return record_run(invocation, options);
}

static const struct command trace_record_command = {
    .name = "trace record",
    .summary = "Record system calls, for trace -i",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = "Like record, with the entry and the exit of every system call as events.",
    .examples = "locus trace record ls && locus trace -s -i perf.data",
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS(0), {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct record_options),
    .run = run_record,
    .free_options = record_options_cleanup,
};
REGISTER_COMMAND(trace_record_command);
