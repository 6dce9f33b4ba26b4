/* locus record: samples a command or what already runs, into a perf.data file. */
#include "cli/record.h"

#include "capture/temporary_probes.h"
#include "cli/record_file.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#define MEGABYTE (1024.0 * 1024.0)

enum { GRACE_MS = 2000 }; /* for a command to act on the Ctrl-C that reached it too */

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct recorder *volatile running_recorder;
static volatile sig_atomic_t stop_signal, stop_came_from_terminal;

static void on_stop_signal(int number, siginfo_t *info, UNUSED void *context)
{
    stop_signal = number;
    stop_came_from_terminal = info->si_code == SI_KERNEL;
    if (running_recorder)
        recorder_stop(running_recorder);
}

struct saved_handlers {
    struct sigaction actions[COUNT_OF(stop_signals)];
};

static struct saved_handlers catch_stop_signals(void)
{
    struct saved_handlers saved;
    struct sigaction action = {.sa_sigaction = on_stop_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    stop_signal = 0;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &saved.actions[i]);
        /* nohup means it; a shell's ignoring of SIGINT in a background job does not. */
        if (stop_signals[i] != SIGHUP || saved.actions[i].sa_handler != SIG_IGN)
            sigaction(stop_signals[i], &action, NULL);
    }
    return saved;
}

static void saved_handlers_cleanup(const struct saved_handlers *saved)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &saved->actions[i], NULL);
}

/* One run of the command. */
struct run {
    struct invocation *invocation;
    const struct record_options *options;
    const char *path;
    struct temporary_probes probes;
    struct event_sources sources;
    struct event_list events;
    struct workload *workload;
    struct target target;
    struct recorder *recorder;
    struct record_file file;
    bool has_started;
};

static void run_cleanup(struct run *run)
{
    recorder_free(run->recorder);
    record_file_cleanup(&run->file);
    target_cleanup(&run->target);
    workload_free(run->workload);
    event_list_cleanup(&run->events);
    temporary_probes_cleanup(&run->probes);
}

static void on_start(void *context)
{
    struct run *run = context;
    run->has_started = true;
    VEC_EACH (spec, &run->events.specs)
        note(run->invocation->notes, NOTE_DEBUG,
             "%s: type %u, config %#llx, %s %llu, sample_type %#llx, precise_ip %u", spec->name,
             spec->attr.type, spec->attr.config, spec->attr.freq ? "frequency" : "period",
             spec->attr.sample_period, spec->attr.sample_type, (unsigned)spec->attr.precise_ip);
    if (!run->workload && isatty(STDERR_FILENO))
        note(run->invocation->notes, NOTE_INFO, "recording; press Ctrl-C to stop");
}

static const char *choose_path(const struct record_options *options)
{
    struct stat status;
    if (options->output)
        return options->output;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

static struct error *prepare(struct run *run)
{
    const struct record_options *options = run->options;
    if (options->delay_ms > UINT32_MAX)
        return error_new(ERROR_USAGE, "the delay must be at most %u ms", UINT32_MAX);
    run->sources = temporary_probes_sources(&run->probes);
    TRY(event_requests_parse(&options->events, &run->sources, &run->events));
    struct workload_options command = {.argv = run->invocation->argv,
                                       .stdout_to_stderr = record_file_is_stdout(run->path)};
    if (run->invocation->argc)
        TRY(workload_prepare(&command, &run->workload));
    TRY(target_open(&run->target, &options->target, run->workload));
    struct recorder_options recording = {
        .events = &run->events,
        .sources = &run->sources,
        .target = &run->target,
        .sampling = options->sampling,
        .ring_pages = options->ring_pages,
        .delay_ms = (uint32_t)options->delay_ms,
        .size_limit = options->size_limit,
        .no_last_pass = options->no_build_ids,
        .command_line = run->invocation->command_line,
        .notes = run->invocation->notes,
        .started = on_start,
        .context = run,
    };
    return recorder_open(&recording, &run->recorder);
}

static void print_summary(const struct run *run)
{
    if (run->options->quiet || run->options->no_summary)
        return;
    struct recorder_totals totals = recorder_totals(run->recorder);
    AUTO(output) struct output out = output_to(STDERR_FILENO, "standard error");
    output_printf(&out, "[ locus record: Captured and wrote %.3f MB ",
                  (double)totals.bytes / MEGABYTE);
    output_printable(&out, run->path);
    output_printf(&out, " (%" PRIu64 " samples) ]\n", totals.samples);
    error_free(output_flush(&out));
}

static struct error *explain_failure(const struct run *run, struct error *failure)
{
    if (!run->has_started && !run->options->delay_ms) {
        record_file_withdraw(&run->file);
        return failure;
    }
    /* A new error, since one with EPIPE would pass in silence. */
    struct error *error =
        error_new(failure->kind, "recording stopped early: %s.%s", failure->message,
                  run->file.is_new ? "\nWhat was written until then is a valid recording." : "");
    error_free(failure);
    return error;
}

/* `--call-graph auto` is chosen for small files, and deep call chains are mostly repetition. */
static int choose_compression(const struct run *run)
{
    int level = run->options->compression_level;
    if (level)
        return level == COMPRESSION_OFF ? 0 : level;
    return run->options->sampling.call_graph.mode == CALL_GRAPH_AUTO &&
           !run->file.output.pipe_format;
}

static struct error *record(struct run *run)
{
    running_recorder = run->recorder;
    struct error *error = NULL;
    if (stop_signal)
        error = error_new(ERROR_SYSTEM, "interrupted before recording began");
    error = error ?: record_file_open(&run->file, run->path);
    if (!error) {
        run->file.output.compression_level = choose_compression(run);
        error = recorder_run(run->recorder, &run->file.output);
        if (error)
            error = explain_failure(run, error);
        else
            print_summary(run);
    }
    running_recorder = NULL;
    return error;
}

static bool command_ends_within(struct run *run, int milliseconds)
{
    poll(&(struct pollfd){.fd = run->target.end_fd, .events = POLLIN}, 1, milliseconds);
    return !workload_is_running(run->workload);
}

/* The command is ended only if the user asked us to stop. Trouble of ours leaves it to finish. */
static void await_command(struct run *run, const struct error *failure)
{
    const struct notes *notes = run->invocation->notes;
    const char *cause = failure ? failure->message : "the recording is complete.";
    if (!stop_signal && workload_is_running(run->workload))
        note(notes, NOTE_WARNING, "%.*s\nWaiting for %s (process %d), which runs on.",
             (int)strcspn(cause, "\n"), cause, run->invocation->argv[0],
             workload_pid(run->workload));
    int next_signal = SIGTERM;
    while (workload_is_running(run->workload)) {
        if (stop_signal) {
            stop_signal = 0;
            if (stop_came_from_terminal && next_signal == SIGTERM &&
                command_ends_within(run, GRACE_MS))
                break;
            workload_signal(run->workload, next_signal);
            next_signal = SIGKILL; /* if the user insists */
        }
        command_ends_within(run, TARGET_POLL_MS);
    }
    if (!failure)
        run->invocation->exit_status = workload_exit_status(run->workload);
}

struct error *record_run(struct invocation *invocation, const struct record_options *options)
{
    invocation_set_verbosity(invocation, options->quiet, options->verbose);
    AUTO(run)
    struct run run = {.invocation = invocation, .options = options, .path = choose_path(options)};
    TRY(prepare(&run));
    AUTO(saved_handlers) struct saved_handlers saved = catch_stop_signals();
    struct error *error = record(&run);
    recorder_free(TAKE(run.recorder));
    if (run.workload)
        await_command(&run, error);
    return error;
}

static struct error *run_record(struct invocation *invocation)
{
    return record_run(invocation, invocation->options);
}

static void free_options(void *options)
{
    record_options_cleanup(options);
}

static const struct command record_command = {
    .name = "record",
    .summary = "Sample a command, running processes or the whole machine into perf.data",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description =
        "Samples COMMAND and its children until it ends, and exits with its status. With -p, -t, "
        "-u, -a, -C or -G it samples what already runs, until that ends, COMMAND ends, or "
        "Ctrl-C.\n\n"
        "The default event is cycles, or cpu-clock on a machine without hardware counters. The "
        "file is valid at every moment, holds the names that its samples need, and is read by perf "
        "too. An earlier file is renamed to FILE.old.",
    .examples = "locus record -g ./app\n"
                "locus record --call-graph auto -p 1234\n"
                "locus record -a -g -F 99 -- sleep 10\n"
                "locus record --off-cpu ./server\n"
                "locus record -e sched:sched_switch -a -- sleep 1\n"
                "locus record -o - ./app | locus report -i -",
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS(0), {0}},
    .absent = record_absent_flags,
    .options_end_at_argument = true,
    .options_size = sizeof(struct record_options),
    .run = run_record,
    .free_options = free_options,
};
REGISTER_COMMAND(record_command);
