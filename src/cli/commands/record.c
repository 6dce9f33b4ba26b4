/* locus record: samples a command or what already runs, into a perf.data file. */
#include "cli/commands/record.h"

#include "cli/recording/record_file.h"
#include "cli/recording/record_heap.h"
#include "cli/recording/record_series.h"
#include "cli/recording/record_setup.h"
#include "cli/signals.h"
#include "cli/stop_signals.h"
#include "events/control.h"
#include "events/target_descendants.h"
#include "events/trace_events.h"

#include <inttypes.h>
#include <sys/stat.h>

#define MEGABYTE (1024.0 * 1024.0)

enum { FLIGHT_SIZE_MAX = 256 << 20 };

/* One run of the command. */
struct run {
    struct invocation *invocation;
    const struct record_options *options;
    const char *path;
    struct chosen_events events;
    struct target target;
    struct recorder *recorder;
    struct record_file file;
    struct control *control;
    struct record_series *series;
    struct record_upload *upload;
    bool was_told_to_stop;
};

static void run_cleanup(struct run *run)
{
    recorder_free(run->recorder);
    record_series_cleanup(&run->series);
    record_upload_cleanup(&run->upload);
    control_cleanup(&run->control);
    record_file_cleanup(&run->file);
    subject_cleanup(&run->target);
    chosen_events_cleanup(&run->events);
}

static void on_start(void *context)
{
    struct run *run = context;
    record_file_confirm(&run->file);
    VEC_EACH (spec, &run->events.list.specs)
        note(run->invocation->notes, NOTE_DEBUG,
             "%s: type %u, config %#llx, %s %llu, sample_type %#llx, precise_ip %u", spec->name,
             spec->attr.type, spec->attr.config, spec->attr.freq ? "frequency" : "period",
             spec->attr.sample_period, spec->attr.sample_type, (unsigned)spec->attr.precise_ip);
    if (!run->target.workload && isatty(STDERR_FILENO))
        note(run->invocation->notes, NOTE_INFO, "recording; press Ctrl-C to stop");
}

static const char *choose_path(const struct record_options *options)
{
    struct stat status;
    if (options->output)
        return options->output;
    return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

/* The triggers are recorded too, so that a file shows what ended it. */
static struct error *add_triggers(struct run *run)
{
    struct event_list *events = &run->events.list;
    VEC_EACH (trigger, &run->options->series.triggers) {
        if (!events->specs.count)
            TRY(event_list_add_default(events));
        size_t next = events->specs.count;
        TRY(event_list_parse(events, *trigger, &run->events.sources));
        for (; next < events->specs.count; next++) {
            struct event_spec *spec = &events->specs.items[next];
            spec->switches_output = true;
            spec->attr.sample_period = spec->attr.sample_period ?: 1;
        }
    }
    return NULL;
}

static struct rotation choose_rotation(const struct series_request *request)
{
    struct rotation rotation = request->rotation;
    if (rotation.kept_ns || request->overwrites)
        rotation.kept_size = rotation.kept_ns ? FLIGHT_SIZE_MAX : KEEP_AS_MUCH_AS_THE_RINGS;
    return rotation;
}

static struct error *before_start(void *context, struct event_list *events)
{
    const struct run *run = context;
    TRY(recorder_thread_prioritise(run->options->realtime_priority));
    uint32_t pid = (uint32_t)getpid();
    return run->options->excludes_recorder ? trace_exclude_processes(events, &(u32_vec){&pid, 1})
                                           : NULL;
}

static struct error *prepare(struct run *run)
{
    const struct record_options *options = run->options;
    TRY(record_upload_open(&options->series.upload, run->invocation->notes, &run->upload));
    if (options->control)
        TRY(control_open(options->control, run->invocation->notes, &run->control));
    TRY(chosen_events_parse(&run->events, &options->events, run->invocation->notes));
    VEC_EACH (spec, &run->events.list.specs)
        if (spec->max_events)
            return error_new(ERROR_USAGE, "the term nr= is only for `locus trace`");
    TRY(add_triggers(run));
    if (options->dry_run)
        return NULL;
    struct heap_options heap = options->heap;
    heap.logs |= heap.interval && (options->sampling.data_addresses || options->sampling.off_cpu);
    TRY(subject_open_with_heap(&run->target, &options->target, run->invocation,
                               record_file_is_stdout(run->path), &heap));
    struct recorder_options recording = {
        .events = &run->events.list,
        .target = &run->target,
        .sampling = options->sampling,
        .heap = heap,
        .ring_pages = options->ring_pages,
        .starts_disabled = options->delay.starts_disabled,
        .toggles_ms = options->delay.toggles_ms.items,
        .toggle_count = options->delay.toggles_ms.count,
        .control = run->control,
        .rotation = choose_rotation(&options->series),
        .before_start = before_start,
        .size_limit = options->size_limit,
        .no_names = options->no_build_ids,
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

static struct error *explain_failure(struct run *run, struct error *failure)
{
    if (!recorder_totals(run->recorder).has_begun) {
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

static struct error *open_series(struct run *run)
{
    const struct series_request *request = &run->options->series;
    bool is_flight = request->overwrites || request->rotation.kept_ns;
    bool switches = request->switches || request->triggers.count || is_flight;
    if (is_flight && request->rotation.size)
        return error_new(
            ERROR_USAGE,
            "a flight recorder writes nothing until it is told to, so it cannot switch by size");
    if (!switches && !request->adds_timestamp && !request->command && !run->upload)
        return NULL;
    struct series_options options = {request->max_files, request->command, run->options->quiet,
                                     run->invocation->notes, run->upload};
    TRY(record_series_open(&run->file, &options, &run->series));
    if (switches) {
        run->file.output.switch_file = record_series_switch;
        run->file.output.context = run->series;
        switch_signal_catch();
    }
    return NULL;
}

static struct error *record(struct run *run)
{
    const struct series_request *request = &run->options->series;
    run->file.output.compression_level = run->options->compression_level;
    AUTO(vec) cpu_use_vec uses = {0};
    TRY(left_out_begin(&run->target, &uses));
    stop_signals_forward(run->recorder);
    struct error *error = open_series(run) ?: recorder_run(run->recorder, &run->file.output);
    stop_signals_forward(NULL);
    if (error)
        return explain_failure(run, error);
    run->was_told_to_stop = recorder_totals(run->recorder).was_told_to_stop;
    if (run->series)
        TRY(record_series_finish(
            run->series, request->adds_timestamp || request->switches || request->triggers.count,
            &run->path));
    if (run->upload)
        record_upload_free(TAKE(run->upload));
    print_summary(run);
    left_out_warn(&uses, run->invocation->notes);
    return NULL;
}

/* Trouble of ours leaves the command to finish. One that only set the duration is ended. */
static void await_command(struct run *run, const struct error *failure)
{
    struct workload *workload = run->target.workload;
    bool is_needless =
        (run->was_told_to_stop || target_is_gone(&run->target)) && workload_is_running(workload);
    const char *cause = failure ? failure->message : "the recording is complete.";
    if (!is_needless && !stop_signal_came() && workload_is_running(workload))
        note(run->invocation->notes, NOTE_WARNING,
             "%.*s\nWaiting for %s (process %d), which runs on.", (int)strcspn(cause, "\n"), cause,
             run->invocation->argv[0], workload_pid(workload));
    stop_signals_await_command(&run->target, is_needless);
    if (!failure && !is_needless)
        run->invocation->exit_status = workload_exit_status(workload);
}

struct error *record_run(struct invocation *invocation, const struct record_options *options)
{
    invocation_set_verbosity(invocation, options->quiet, options->verbose);
    AUTO(run)
    struct run run = {.invocation = invocation, .options = options, .path = choose_path(options)};
    TRY(prepare(&run));
    if (options->dry_run)
        return NULL;
    /* Opening a FIFO waits for its reader, and Ctrl-C must still end that. */
    TRY(record_file_open(&run.file, run.path));
    AUTO(saved_handlers) UNUSED struct saved_handlers saved = stop_signals_catch();
    signals_outlast_shrinking_files(true);
    struct error *error = record(&run);
    recorder_free(TAKE(run.recorder));
    signals_outlast_shrinking_files(false);
    if (run.target.workload)
        await_command(&run, error);
    return error;
}

static struct error *run_record(struct invocation *invocation)
{
    return record_run(invocation, invocation->options);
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
                "locus record -g -p 1234\n"
                "locus record -a -g -F 99 -- sleep 10\n"
                "locus record --off-cpu ./server\n"
                "locus record --heap ./app\n"
                "locus record -a -g -F 19 --switch-output=10s --switch-max-files 360\n"
                "locus record -g --last 30s -p 1234\n"
                "locus record -e sched:sched_switch -a -- sleep 1\n"
                "locus record -o - ./app | locus report -i -",
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS(0), {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct record_options),
    .run = run_record,
    .free_options = record_options_cleanup,
};
REGISTER_COMMAND(record_command);
