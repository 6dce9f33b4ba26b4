/* locus stat and stat record: count events. */
#include "cli/recording/record_setup.h"
#include "cli/stat_output.h"
#include "cli/stop_signals.h"
#include "events/cgroups.h"
#include "events/counting.h"
#include "events/stat_file.h"
#include "events/system_files.h"
#include "perfdata/reading/overwrite.h"
#include "record/host_header.h"

#include <errno.h>
#include <fcntl.h>

struct stat_options {
    event_requests events;
    struct target_options target;
    struct stat_output_options output;
    struct counting_schedule schedule;
    const char *recording; /* `stat record` writes here. */
    const char *before_run, *after_run, *control, *each_cgroup;
    uint64_t runs;
    bool no_events, no_scaling, all_user, all_kernel, table, has_summary, shows_core_threads;
    bool syncs;
    int detail;
};

static struct error *parse_delay(void *field, const char *argument)
{
    struct counting_schedule *schedule = field;
    schedule->starts_disabled = !strcmp(argument, "-1");
    schedule->delay_ms = 0;
    if (!schedule->starts_disabled && !number_parse(argument, &schedule->delay_ms))
        return error_new(ERROR_USAGE, "the delay is in milliseconds, or -1, not '%s'", argument);
    return NULL;
}

#define FIELD(name) offsetof(struct stat_options, name)

static const struct option_spec counting_specs[] = {
    {'d', "detailed", OPTION_COUNT, FIELD(detail), NULL, "add cache events; more with -dd, -ddd"},
    {'n', "null", OPTION_FLAG, FIELD(no_events), NULL, "count nothing, and only time the command"},
    {'i', "no-inherit", OPTION_FLAG, FIELD(target.no_inherit), NULL, "leave out child processes"},
    {0, "all-user", OPTION_FLAG, FIELD(all_user), NULL, "count only in user mode"},
    {0, "all-kernel", OPTION_FLAG, FIELD(all_kernel), NULL, "count only in the kernel"},
    {0, "no-scale", OPTION_FLAG, FIELD(no_scaling), NULL, "do not scale multiplexed counts"},
    {'r', "repeat", OPTION_NUMBER, FIELD(runs), "N", "average N runs; 0 repeats until Ctrl-C"},
    {0, "pre", OPTION_STRING, FIELD(before_run), "COMMAND", "run this in a shell before each run"},
    {'S', "sync", OPTION_FLAG, FIELD(syncs), NULL, "write cached data to disk before each run"},
    {0, "post", OPTION_STRING, FIELD(after_run), "COMMAND", "run this in a shell after each run"},
    {'D', "delay", OPTION_CUSTOM, FIELD(schedule), "MS",
     "start counting this late, or with -1 when --control says", parse_delay},
    {0, "control", OPTION_STRING, FIELD(control), "CHANNEL",
     "take commands from fifo:CTL[,ACK] or fd:CTL[,ACK]"},
    {0, "timeout", OPTION_NUMBER, FIELD(schedule.timeout_ms), "MS",
     "stop, and end the command, after this"},
    {'I', "interval-print", OPTION_NUMBER, FIELD(schedule.interval_ms), "MS",
     "print the counts this often"},
    {0, "interval-count", OPTION_NUMBER, FIELD(schedule.interval_count), "N",
     "stop after N intervals"},
    {0, "summary", OPTION_FLAG, FIELD(has_summary), NULL, "with -I, also print the totals"},
    {0, "for-each-cgroup", OPTION_STRING, FIELD(each_cgroup), "NAMES",
     "count each event in each of these cgroups; a name may be a regex"},
    {0, "percore-show-thread", OPTION_FLAG, FIELD(shows_core_threads), NULL,
     "with -A, show a percore event on each CPU of its core (always so)"},
    {0, "table", OPTION_FLAG, FIELD(table), NULL, "with -r, list each run's time"},
    {0},
};

static const struct option_spec recording_specs[] = {
    {'o', "output", OPTION_STRING, FIELD(recording), "FILE", "record to FILE, not to perf.data"},
    {0},
};

/* This lasts through all runs. */
struct stating {
    struct invocation *invocation;
    const struct stat_options *options;
    struct chosen_events events;
    struct control *control;
    struct host_header host;
    cpu_place_vec places;
    struct counts whole, interval;
    u64_vec each_run;
    bool is_cpu_wide, was_stopped;
    struct stat_output output;
    int recording_fd;
    struct stat_writer *writer;
};

static void stating_cleanup(struct stating *stating)
{
    stat_writer_free(stating->writer);
    fd_cleanup(&stating->recording_fd);
    counts_cleanup(&stating->whole);
    counts_cleanup(&stating->interval);
    vec_cleanup(&stating->places);
    host_header_cleanup(&stating->host);
    control_free(stating->control);
    chosen_events_cleanup(&stating->events);
    vec_cleanup(&stating->each_run);
    stat_output_cleanup(&stating->output);
}

struct one_run {
    struct target target;
    struct counters counters;
};

static void one_run_cleanup(struct one_run *run)
{
    counters_cleanup(&run->counters);
    subject_cleanup(&run->target);
}

static struct error *choose_events(struct stating *stating)
{
    static const char *const details[] = {
        "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
        ("L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,"
         "iTLB-load-misses"),
        "L1-dcache-prefetches,L1-dcache-prefetch-misses"};
    struct stat_options *options = stating->invocation->options;
    struct event_list *events = &stating->events.list;
    if (options->no_events)
        return NULL;
    VEC_EACH (request, &options->events)
        if (!request->is_filter)
            TRY_ALLOC(request->text = tool_events_rewrite(&events->arena, request->text));
    TRY(chosen_events_parse(&stating->events, &options->events, stating->invocation->notes));
    if (!events->specs.count) {
        TRY(event_list_parse(events, stating->is_cpu_wide ? "cpu-clock" : "task-clock", NULL));
        TRY(event_list_parse(events,
                             "context-switches,cpu-migrations,page-faults,cycles,"
                             "instructions,branches,branch-misses",
                             NULL));
    }
    for (size_t i = 0; i < MIN((size_t)options->detail, COUNT_OF(details)); i++)
        TRY(event_list_parse(events, details[i], NULL));
    VEC_EACH (spec, &events->specs) {
        spec->attr.exclude_kernel |= options->all_user;
        spec->attr.exclude_hv |= options->all_user;
        spec->attr.exclude_user |= options->all_kernel;
        spec->modes_given |= options->all_user || options->all_kernel;
    }
    return options->each_cgroup ? cgroups_expand(events, options->each_cgroup) : NULL;
}

/* The file takes its name at once, so that the intervals so far outlive a kill. */
static struct error *start_recording(struct stating *stating, const struct counters *counters)
{
    const struct stat_options *options = stating->options;
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(file_draft_open(&draft, options->recording, 0600, NULL, 0));
    TRY(overwrite_keep_old(&draft, ""));
    if ((stating->recording_fd = fcntl(draft.fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_errno(errno, "cannot write %s", draft.path);
    struct writer_options writing = {stating->recording_fd, options->recording, !draft.temporary};
    struct stat_settings settings = {stating->whole.split, options->schedule.interval_ms,
                                     options->no_scaling};
    TRY(stat_writer_open(&writing, &stating->host.header, counters, &settings, &stating->writer));
    return file_draft_commit(&draft);
}

static struct error *describe_host(struct stating *stating, const struct counters *counters)
{
    enum counts_split split = stating->whole.split;
    bool needs_places = split != SPLIT_NONE && split != SPLIT_THREAD;
    if (stating->each_run.count || !counters->events ||
        (!needs_places && !stating->options->recording))
        return NULL;
    struct recorder_options described = {.events = &stating->events.list,
                                         .command_line = stating->invocation->command_line};
    TRY(host_header_build(&stating->host, &described, counters));
    TRY(topology_read_places(&stating->host.header, &stating->places));
    return stating->options->recording ? start_recording(stating, counters) : NULL;
}

static struct error *open_run(struct stating *stating, struct one_run *run)
{
    const struct stat_options *options = stating->options;
    struct invocation *invocation = stating->invocation;
    bool records_to_stdout = options->recording && !strcmp(options->recording, "-");
    TRY(subject_open(&run->target, &options->target, invocation, records_to_stdout));
    struct counters_options opening = {.skip_unsupported = true,
                                       .start_by_hand = options->schedule.delay_ms ||
                                                        options->schedule.starts_disabled,
                                       .notes = stating->each_run.count ? NULL : invocation->notes};
    if (stating->events.list.specs.count)
        TRY(counters_open(&run->counters, &stating->events.list, &run->target, &opening));
    TRY(describe_host(stating, &run->counters));
    TRY(counts_attach(&stating->whole, &run->counters));
    return options->schedule.interval_ms ? counts_attach(&stating->interval, &run->counters) : NULL;
}

static struct error *take_reading(void *context, const struct reading *reading)
{
    struct stating *stating = context;
    if (stating->writer)
        TRY(stat_writer_add(stating->writer, reading));
    if (reading->is_last) {
        counts_update(&stating->whole, reading->values, &reading->total);
        TRY_ALLOC(VEC_PUSH(&stating->each_run, reading->total.elapsed));
    }
    if (!stating->options->schedule.interval_ms)
        return NULL;
    return stat_output_interval(&stating->output, &stating->interval, reading);
}

static struct error *run_hook(const char *script)
{
    if (!script)
        return NULL;
    AUTO(workload) struct workload *shell = NULL;
    char *const argv[] = {"sh", "-c", (char *)script, NULL};
    TRY(workload_prepare(&(struct workload_options){.argv = argv}, &shell));
    TRY(workload_start(shell));
    workload_wait(shell, true);
    int status = workload_exit_status(shell);
    return status ? error_new(ERROR_SYSTEM, "'%s' failed with status %d", script, status) : NULL;
}

static struct error *run_once(struct stating *stating)
{
    struct invocation *invocation = stating->invocation;
    AUTO(one_run) struct one_run run = {0};
    TRY(open_run(stating, &run));
    struct counting_options counting = {
        stating->options->schedule, stating->control, invocation->notes,
        stop_signal_came,           take_reading,     stating};
    bool is_cut_short = false;
    struct error *error = counting_run(&counting, &run.target, &run.counters, &is_cut_short);
    stating->was_stopped = stop_signal_came();
    stop_signals_await_command(&run.target, is_cut_short);
    TRY(error);
    if (run.target.workload && !is_cut_short) {
        invocation->exit_status =
            workload_exit_status(run.target.workload) ?: invocation->exit_status;
        if (workload_fatal_signal(run.target.workload) && !stating->was_stopped)
            note(invocation->notes, NOTE_WARNING, "%s: %s", invocation->argv[0],
                 strsignal(workload_fatal_signal(run.target.workload)));
    }
    return NULL;
}

static struct error *run_between_hooks(struct stating *stating)
{
    TRY(run_hook(stating->options->before_run));
    if (stating->options->syncs)
        sync();
    TRY(run_once(stating));
    return run_hook(stating->options->after_run);
}

static void describe_target(const struct stating *stating, struct output *out)
{
    const struct target_options *target = &stating->options->target;
    if (target->pids)
        output_printf(out, "process id '%s'", target->pids);
    else if (target->tids)
        output_printf(out, "thread id '%s'", target->tids);
    else if (target->user)
        output_printf(out, "user '%s'", target->user);
    else if (target->cpus)
        output_printf(out, "'CPU(s) %s'", target->cpus);
    else if (stating->is_cpu_wide)
        output_string(out, "'system wide'");
    else
        for (char **word = stating->invocation->argv; *word; word++)
            output_printf(out, "%c%s%s", out->size ? ' ' : '\'', *word, word[1] ? "" : "'");
}

static struct error *print_result(struct stating *stating)
{
    const struct stat_options *options = stating->options;
    const struct target_options *target = &options->target;
    if (options->schedule.interval_ms && !options->has_summary)
        return NULL;
    AUTO(output) struct output name = {0};
    describe_target(stating, &name);
    TRY_ALLOC(output_text(&name));
    struct stat_result result = {
        name.data, options->table ? &stating->each_run : NULL,
        .has_usage = !stating->is_cpu_wide && !target->pids && !target->tids && !target->user &&
                     stating->whole.user.mean + stating->whole.system.mean > 0,
        .follows_intervals = options->schedule.interval_ms};
    return stat_output_result(&stating->output, &stating->whole, &result);
}

/* perf takes these two words for subcommands even after other options. */
static bool starts_with_subcommand(const struct invocation *invocation)
{
    for (char **word = invocation->command_line; *word; word++)
        if (!strcmp(*word, "--"))
            return false;
    return invocation->argc &&
           (!strcmp(invocation->argv[0], "record") || !strcmp(invocation->argv[0], "report"));
}

static struct error *check_options(const struct stating *stating)
{
    const struct stat_options *options = stating->options;
    const struct counting_schedule *schedule = &options->schedule;
    enum counts_split split = stating->whole.split;
    const struct {
        bool is_wrong;
        const char *message;
    } checks[] = {
        {starts_with_subcommand(stating->invocation),
         "put `record` or `report` right after `stat`; to run a program of that name, put -- "
         "first"},
        {options->all_user && options->all_kernel, "give either --all-user or --all-kernel"},
        {split != SPLIT_NONE && split != SPLIT_THREAD && !stating->is_cpu_wide,
         "-A, --per-core, --per-die, --per-socket and --per-node need -a or -C"},
        {split == SPLIT_THREAD && !options->target.pids && !options->target.tids,
         "--per-thread needs -p or -t"},
        {options->each_cgroup && (options->target.cgroups || !stating->is_cpu_wide),
         "--for-each-cgroup does not go with -G, -p, -t or -u"},
        {options->recording && (options->runs != 1 || options->no_events),
         "stat record takes neither -r nor -n"},
        {schedule->starts_disabled && !options->control, "-D -1 needs --control"},
        {options->runs != 1 && !stating->invocation->argc, "-r needs a command to repeat"},
        {options->runs != 1 && schedule->interval_ms, "give either -r or -I"},
        {options->table && options->runs < 2, "--table needs -r with 2 or more"},
        {schedule->interval_count && !schedule->interval_ms, "--interval-count needs -I"},
        {schedule->timeout_ms && schedule->interval_ms,
         "with -I, use --interval-count, not --timeout"},
        {(schedule->timeout_ms | schedule->interval_ms | schedule->delay_ms) > UINT32_MAX,
         "a time must be below 2^32 ms"},
    };
    for (size_t i = 0; i < COUNT_OF(checks); i++)
        if (checks[i].is_wrong)
            return error_new(ERROR_USAGE, "%s", checks[i].message);
    return NULL;
}

static struct error *run(struct invocation *invocation)
{
    struct stat_options *options = invocation->options;
    struct target_options *target = &options->target;
    options->output.format.repeated = options->runs > 1;
    AUTO(stating) struct stating stating = {invocation, options, .recording_fd = -1};
    stating.is_cpu_wide = !target->pids && !target->tids && !target->user &&
                          (target->all_cpus || target->cpus || target->cgroups ||
                           options->each_cgroup || !invocation->argc);
    target->all_cpus |= options->each_cgroup && stating.is_cpu_wide && !target->cpus;
    stating.whole =
        (struct counts){&stating.events.list, SPLIT_NONE, options->no_scaling, &stating.places};
    TRY(stat_output_check(&options->output, invocation, &stating.whole.split));
    stating.interval = stating.whole;
    TRY(check_options(&stating));
    TRY(choose_events(&stating));
    if (options->control)
        TRY(control_open(options->control, invocation->notes, &stating.control));
    TRY(stat_output_open(&stating.output, &options->output,
                         options->schedule.interval_ms || !options->runs));

    AUTO(saved_handlers) UNUSED struct saved_handlers saved = stop_signals_catch();
    for (uint64_t done = 1; !stating.was_stopped; done++) {
        TRY(run_between_hooks(&stating));
        stating.was_stopped |= done == options->runs || stop_signal_came();
        if (stating.was_stopped || !options->runs)
            TRY(print_result(&stating));
    }
    if (stating.writer)
        TRY(stat_writer_finish(stating.writer));
    return stat_output_commit(&stating.output);
}

static void free_options(void *options)
{
    vec_cleanup(&((struct stat_options *)options)->events);
}

#define SHARED_GROUPS                                                                              \
    {"Events", event_option_specs, FIELD(events)}, {"Target", target_option_specs, FIELD(target)}, \
        {"Counting", counting_specs, 0}, {"Output", stat_output_specs, FIELD(output)},             \
    {                                                                                              \
        0                                                                                          \
    }

static const struct command stat_command = {
    .name = "stat",
    .summary = "Count events for a command, running processes or the whole machine",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description =
        "Counts events until COMMAND or the target ends, or Ctrl-C, prints the counts and the "
        "usual ratios on standard error, and exits with COMMAND's status.\n\n"
        "A count that had to share a hardware counter is scaled to the whole time, and the share "
        "of the time for which it ran follows it. Events in braces are counted together.",
    .examples = "locus stat ./app\n"
                "locus stat -r 10 -e '{cycles,instructions}' ./app\n"
                "locus stat -I 1000 -x, -e page-faults -p 1234\n"
                "locus stat -e 'probe:./app:find:4' ./app",
    .groups = (const struct option_group[]){SHARED_GROUPS},
    .options_end_at_argument = true,
    .options_size = sizeof(struct stat_options),
    .defaults = &(const struct stat_options){.runs = 1, .output = STAT_OUTPUT_DEFAULTS},
    .run = run,
    .free_options = free_options,
};
REGISTER_COMMAND(stat_command);

static const struct command stat_record_command = {
    .name = "stat record",
    .summary = "Count events, and keep the counts in a file",
    .usage = "[-o FILE] [OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = "Does what `locus stat` does, and also writes every counter's values to "
                   "perf.data, for `locus stat report` or perf to read.",
    .examples = "locus stat record -e page-faults ./app\n"
                "locus stat record -o counts.data -I 1000 -a",
    .groups = (const struct option_group[]){{"Recording", recording_specs, 0}, SHARED_GROUPS},
    .options_end_at_argument = true,
    .options_size = sizeof(struct stat_options),
    .defaults = &(const struct stat_options){.runs = 1,
                                             .output = STAT_OUTPUT_DEFAULTS,
                                             .recording = "perf.data"},
    .run = run,
    .free_options = free_options,
};
REGISTER_COMMAND(stat_record_command);
