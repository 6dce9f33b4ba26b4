/* locus waits: where the elapsed time went, what threads waited for, and who held them up. */
#include "base/clock.h"
#include "cli/recording/scratch_recording.h"
#include "perfdata/writer.h"
#include "session/ranges.h"
#include "view/waits/waits_view.h"

#include <inttypes.h>

/* With these, all four parts fit on one screen. */
enum { ROWS_DEFAULT = 6, STEPS_IN_SUMMARY = 4, STALLS_IN_SUMMARY = 2, ROWS_OF_ONE_PART = 20 };
#define STALL_SHORTEST NS_PER_MS
#define STALL_SHORTEST_IN_SUMMARY (50 * NS_PER_MS)

struct waits_options {
    struct input_options input;
    struct record_options record;
    const char *time, *comm;
    uint64_t rows;
    bool json, critical_path, stalls, whole_stacks;
};

#define FIELD(name) offsetof(struct waits_options, name)

static const struct option_spec output_specs[] = {
    {0, "critical-path", OPTION_FLAG, FIELD(critical_path), NULL,
     "list what bounded the elapsed time"},
    {0, "stalls", OPTION_FLAG, FIELD(stalls), NULL, "list the longest stalls of event loops"},
    {0, "json", OPTION_FLAG, FIELD(json), NULL, "print everything as JSON"},
    {'n', "lines", OPTION_NUMBER, FIELD(rows), "N", "show N rows of each table"},
    {'g', "stacks", OPTION_FLAG, FIELD(whole_stacks), NULL, "show whole stacks and command lines"},
    {0, "time", OPTION_STRING, FIELD(time), "RANGE",
     "only this time: START,STOP in seconds, 10%/2 or 0%-10%"},
    {'c', "comm", OPTION_STRING, FIELD(comm), "NAME", "only the threads of this name"},
    {0},
};

static const struct option_spec recording_specs[] = {
    {'p', "pid", OPTION_STRING, FIELD(record.target.pids), "PIDS",
     "record running processes; with -i, show only these"},
    {'t', "tid", OPTION_STRING, FIELD(record.target.tids), "TIDS", "the same for threads"},
    {'u', "uid", OPTION_STRING, FIELD(record.target.user), "USER", "record a user's processes"},
    {'a', "all-cpus", OPTION_FLAG, FIELD(record.target.all_cpus), NULL,
     "record everything that runs"},
    {0, "argv", OPTION_FLAG, FIELD(record.sampling.arguments), NULL,
     "also record each process's arguments"},
    {0, "keep", OPTION_STRING, FIELD(record.output), "FILE", "keep the recording as FILE"},
    {0},
};

struct report {
    const struct waits_options *options;
    range_vec pids, tids, times;
    struct session *session;
    struct thread_states states;
    struct wait_totals totals;
    struct critical_path path;
    stall_vec stalls;
};

static void report_cleanup(struct report *report)
{
    vec_cleanup(&report->stalls);
    critical_path_cleanup(&report->path);
    wait_totals_cleanup(&report->totals);
    thread_states_cleanup(&report->states);
    session_cleanup(&report->session);
    vec_cleanup(&report->pids);
    vec_cleanup(&report->tids);
    vec_cleanup(&report->times);
}

static bool takes_thread(const void *context, const struct thread_life *thread)
{
    const struct report *report = context;
    const char *comm = report->options->comm;
    return ranges_allow(&report->pids, (uint64_t)thread->pid) &&
           ranges_allow(&report->tids, (uint64_t)thread->tid) &&
           (!comm || !strcmp(comm, thread->comm));
}

static struct error *choose_part(struct report *report)
{
    const struct waits_options *options = report->options;
    struct thread_states *states = &report->states;
    if (options->input.paths.count) {
        TRY(ranges_parse_numbers("--pid", options->record.target.pids, &report->pids));
        TRY(ranges_parse_numbers("--tid", options->record.target.tids, &report->tids));
    }
    TRY(ranges_parse_times(options->time, (struct range){states->start, states->end},
                           &report->times));
    if (report->times.count > 1)
        return error_new(ERROR_USAGE, "--time takes one range here, not '%s'", options->time);
    VEC_EACH (range, &report->times)
        thread_states_clip(states, (struct span){range->first, range->last});
    return NULL;
}

static struct error *analyse(struct report *report, struct waits_view *view)
{
    const struct waits_options *options = report->options;
    TRY(wait_totals_add_up(&report->states, takes_thread, report, &report->totals));
    if (!report->totals.threads.count)
        return error_new(ERROR_NOT_FOUND, "no thread was seen%s",
                         options->comm || report->pids.count || report->tids.count
                             ? " that passes the filters"
                             : "");
    bool is_summary = !options->critical_path && !options->stalls;
    size_t rows = options->rows ?: ROWS_OF_ONE_PART;
    view->rows = options->rows ?: ROWS_DEFAULT;
    view->totals = is_summary || options->json ? &report->totals : NULL;
    if (is_summary || options->critical_path)
        TRY(critical_path_find(&report->states, &report->totals,
                               is_summary ? STEPS_IN_SUMMARY : rows, &report->path));
    if (is_summary || options->stalls)
        TRY(stalls_find(&report->states, &report->totals,
                        is_summary ? STALL_SHORTEST_IN_SUMMARY : STALL_SHORTEST,
                        is_summary ? STALLS_IN_SUMMARY : rows, &report->stalls));
    /* The summary has a path for a job that ended, and stalls for a server that goes on. */
    bool has_ended = report->path.last && report->path.last->has_exited;
    if (options->critical_path || (is_summary && has_ended && report->path.steps.count > 1))
        view->path = &report->path;
    if (options->stalls || (report->stalls.count && !view->path))
        view->stalls = &report->stalls;
    return NULL;
}

static struct error *show(struct invocation *invocation, const struct input_options *input)
{
    const struct waits_options *options = invocation->options;
    AUTO(report) struct report report = {options};
    TRY(input_open(input, invocation, &report.session));
    TRY(thread_states_read(report.session, &(struct thread_states_options){.with_stacks = true},
                           &report.states));
    struct waits_view view = {&report.states, .origin = report.states.start,
                              .whole_stacks = options->whole_stacks};
    TRY(choose_part(&report));
    TRY(analyse(&report, &view));
    uint64_t lost = session_totals(report.session)->lost_samples;
    if (lost)
        note(invocation->notes, NOTE_WARNING,
             "%" PRIu64 " samples were lost, so some time may be counted in the wrong state", lost);
    AUTO(output)
    struct output out =
        options->json ? output_to(STDOUT_FILENO, "standard output") : paged_stdout();
    if (options->json)
        waits_print_json(&view, &out);
    else
        waits_print_text(&view, &out);
    return output_flush(&out);
}

static struct error *run_waits(struct invocation *invocation)
{
    const struct waits_options *options = invocation->options;
    const struct target_options *target = &options->record.target;
    bool attaches = !options->input.paths.count && (target->pids || target->tids);
    if (invocation->argc || attaches || target->user || target->all_cpus)
        return record_and_read(invocation, &options->record, &options->input, show);
    if (options->record.output || options->record.sampling.arguments)
        return error_new(ERROR_USAGE, "the options for recording need a command, -p or -a");
    return show(invocation, &options->input);
}

static const struct command waits_command = {
    .name = "waits",
    .summary = "Show where the elapsed time went: what threads waited for, and who held them up",
    .usage = "[OPTIONS] [-i FILE | [--] COMMAND [ARGUMENT...]]",
    .description =
        "Shows how long each thread was running, runnable and blocked, and then the places where "
        "threads blocked, each with its cause and its wakers. It adds the critical path of a "
        "command that ended, or the stalls of an event loop.\n\n"
        "It reads a recording made with --off-cpu, or any that has context switches. With COMMAND, "
        "-p, -t, -u or -a it records first, and exits with the command's status.",
    .examples = "locus waits -- make -j4\n"
                "locus waits -p 1234 -- sleep 10\n"
                "locus waits --critical-path --argv -- make -j4\n"
                "locus waits --stalls -i perf.data",
    .groups = (const struct option_group[]){{"Output", output_specs, 0},
                                            {"Recording", recording_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct waits_options),
    .defaults =
        &(const struct waits_options){
            .record = {.sampling.off_cpu = true, .compression_level = USUAL_COMPRESSION_LEVEL}},
    .run = run_waits,
};
REGISTER_COMMAND(waits_command);
