/* locus stat: counts events. */
#include "base/clock.h"
#include "base/file.h"
#include "cli/record_setup.h"
#include "cli/stop_signals.h"
#include "view/text/stat_text.h"

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>

enum { INTERVALS_PER_HEADING = 25 };
#define NEVER UINT64_MAX
#define NS_PER_MICROSECOND 1000

struct stat_options {
    event_requests events;
    struct target_options target;
    struct stat_format format;
    const char *output, *before_run, *after_run;
    uint64_t runs, interval_ms, interval_count, timeout_ms, delay_ms, log_fd;
    bool per_cpu, per_core, per_socket, per_thread;
    bool no_events, no_scaling, all_user, all_kernel, append, table, quiet;
    int detail, verbose;
};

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
    {0, "post", OPTION_STRING, FIELD(after_run), "COMMAND", "run this in a shell after each run"},
    {'D', "delay", OPTION_NUMBER, FIELD(delay_ms), "MS", "start counting this late"},
    {0, "timeout", OPTION_NUMBER, FIELD(timeout_ms), "MS", "stop, and end the command, after this"},
    {'I', "interval-print", OPTION_NUMBER, FIELD(interval_ms), "MS", "print the counts this often"},
    {0, "interval-count", OPTION_NUMBER, FIELD(interval_count), "N", "stop after N intervals"},
    {0},
};

static const struct option_spec output_specs[] = {
    {'x', "field-separator", OPTION_STRING, FIELD(format.separator), "SEP",
     "print values separated by SEP"},
    {'j', "json-output", OPTION_FLAG, FIELD(format.json), NULL,
     "print a JSON object for each count"},
    {'B', "big-num", OPTION_FLAG, FIELD(format.group_digits), NULL,
     "group digits as the locale does (the default)"},
    {'A', "no-aggr", OPTION_FLAG, FIELD(per_cpu), NULL, "with -a or -C, show each CPU"},
    {0, "per-core", OPTION_FLAG, FIELD(per_core), NULL, "with -a or -C, show each core"},
    {0, "per-socket", OPTION_FLAG, FIELD(per_socket), NULL, "with -a or -C, show each socket"},
    {0, "per-thread", OPTION_FLAG, FIELD(per_thread), NULL, "with -p or -t, show each thread"},
    {0, "table", OPTION_FLAG, FIELD(table), NULL, "with -r, list each run's time"},
    {'o', "output", OPTION_STRING, FIELD(output), "FILE", "write to FILE, not to standard error"},
    {0, "append", OPTION_FLAG, FIELD(append), NULL, "add to the end of FILE"},
    {0, "log-fd", OPTION_NUMBER, FIELD(log_fd), "FD", "write to this descriptor"},
    {0, "quiet", OPTION_FLAG, FIELD(quiet), NULL, "print no counts or notes"},
    {'v', "verbose", OPTION_COUNT, FIELD(verbose), NULL, "say more"},
    {0},
};

/* All runs. */
struct stating {
    struct invocation *invocation;
    const struct stat_options *options;
    struct chosen_events events;
    struct tally tally;
    u64_vec each_run;
    uint64_t intervals;
    bool is_cpu_wide, was_stopped;
    struct file_draft draft;
    int log_fd;
    struct output out;
    locale_t locale; /* for the table's numbers; or 0 */
};

static void stating_cleanup(struct stating *stating)
{
    tally_cleanup(&stating->tally);
    chosen_events_cleanup(&stating->events);
    vec_cleanup(&stating->each_run);
    file_draft_cleanup(&stating->draft);
    fd_cleanup(&stating->log_fd);
    output_cleanup(&stating->out);
    if (stating->locale) {
        uselocale(LC_GLOBAL_LOCALE);
        freelocale(stating->locale);
    }
}

struct one_run {
    struct target target;
    struct counters counters;
    uint64_t start, last_reading;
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
        spec->attr.exclude_user |= options->all_kernel;
        spec->modes_given |= options->all_user || options->all_kernel;
    }
    return NULL;
}

/* Intervals are for watching as they come, so only a single result waits in a draft. */
static struct error *open_output(struct stating *stating)
{
    const struct stat_options *options = stating->options;
    const char *path = options->output;
    int fd = (int)MIN(options->log_fd, INT_MAX);
    if (path && (options->append || options->interval_ms || !options->runs) &&
        strcmp(path, "-") != 0) {
        int flags = O_WRONLY | O_CREAT | O_CLOEXEC | (options->append ? O_APPEND : O_TRUNC);
        if ((fd = stating->log_fd = open(path, flags, 0666)) < 0)
            return error_errno(errno, "cannot write %s", path);
    } else if (path) {
        TRY(file_draft_open(&stating->draft, path, 0666, NULL, 0));
        fd = stating->draft.fd;
    } else if (fcntl(fd, F_GETFD) < 0) {
        return error_errno(errno, "cannot write to descriptor %d", fd);
    }
    stating->out = output_to_shared(fd, path ? path : "the counts");
    char date[64];
    if (path && !options->format.json && ctime_r(&(time_t){time(NULL)}, date))
        output_printf(&stating->out, "# started on %s\n", date);
    if (stat_format_is_table(&options->format) && options->format.group_digits)
        stating->locale = newlocale(LC_NUMERIC_MASK, "", (locale_t)0);
    if (stating->locale)
        uselocale(stating->locale);
    return NULL;
}

static uint64_t timeval_ns(struct timeval time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_usec * NS_PER_MICROSECOND;
}

static struct error *take_reading(struct stating *stating, struct one_run *run)
{
    const struct stat_options *options = stating->options;
    uint64_t now = clock_ns(CLOCK_MONOTONIC);
    struct tally_times times = {now - run->last_reading};
    run->last_reading = now;
    if (run->target.workload && !workload_is_running(run->target.workload)) {
        times.user = timeval_ns(workload_usage(run->target.workload)->ru_utime);
        times.system = timeval_ns(workload_usage(run->target.workload)->ru_stime);
    }
    TRY(tally_read(&stating->tally, &times));
    if (!options->interval_ms) {
        TRY_ALLOC(VEC_PUSH(&stating->each_run, times.elapsed));
        return NULL;
    }
    if (!options->quiet) {
        if (stating->intervals % INTERVALS_PER_HEADING == 0)
            stat_write_interval_heading(&options->format, stating->tally.split, &stating->out);
        stat_write_counts(&options->format, &stating->tally, now - run->start, &stating->out);
    }
    stating->intervals++;
    tally_clear(&stating->tally);
    return output_flush(&stating->out);
}

/* False if the target ended or the user stopped us before `time`. */
static bool wait_until(struct target *target, uint64_t time)
{
    while (!stop_signal_came() && !target_has_ended(target)) {
        uint64_t now = clock_ns(CLOCK_MONOTONIC);
        if (now >= time)
            return true;
        struct timespec wait = {.tv_nsec = (long)MIN(time - now, TARGET_POLL_MS * NS_PER_MS)};
        ppoll(&(struct pollfd){.fd = target->end_fd, .events = POLLIN}, 1, &wait, NULL);
    }
    return false;
}

static struct error *start_run(struct stating *stating, struct one_run *run)
{
    const struct stat_options *options = stating->options;
    struct invocation *invocation = stating->invocation;
    TRY(subject_open(&run->target, &options->target, invocation, false));
    struct counters_options opening = {.skip_unsupported = true,
                                       .start_by_hand = options->delay_ms,
                                       .notes = stating->each_run.count ? NULL : invocation->notes};
    if (stating->events.list.specs.count)
        TRY(counters_open(&run->counters, &stating->events.list, &run->target, &opening));
    TRY(tally_attach(&stating->tally, &run->counters));
    if (options->delay_ms) {
        if (run->target.workload)
            TRY(workload_start(run->target.workload));
        wait_until(&run->target, clock_ns(CLOCK_MONOTONIC) + options->delay_ms * NS_PER_MS);
    }
    if (stating->events.list.specs.count)
        TRY(counters_start(&run->counters));
    run->start = run->last_reading = clock_ns(CLOCK_MONOTONIC);
    return run->target.workload && !options->delay_ms ? workload_start(run->target.workload) : NULL;
}

/* Sets `*is_cut_short` if a limit ends the run before the target does. */
static struct error *count_to_the_end(struct stating *stating, struct one_run *run,
                                      bool *is_cut_short)
{
    const struct stat_options *options = stating->options;
    uint64_t period = (options->interval_ms ?: options->timeout_ms) * NS_PER_MS;
    while (wait_until(&run->target,
                      period ? run->start + ((run->last_reading - run->start) / period + 1) * period
                             : NEVER)) {
        *is_cut_short = options->timeout_ms || stating->intervals + 1 == options->interval_count;
        if (*is_cut_short)
            break;
        TRY(take_reading(stating, run));
    }
    return take_reading(stating, run);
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
    bool is_cut_short = false;
    TRY(start_run(stating, &run));
    struct error *error = count_to_the_end(stating, &run, &is_cut_short);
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
    /* Counters may raise this limit, and what runs next must not inherit that. */
    struct rlimit descriptors = {0};
    bool is_known = !getrlimit(RLIMIT_NOFILE, &descriptors);
    TRY(run_once(stating));
    if (is_known)
        setrlimit(RLIMIT_NOFILE, &descriptors);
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
    if (options->interval_ms || options->quiet)
        return NULL;
    AUTO(output) struct output name = {0};
    describe_target(stating, &name);
    TRY_ALLOC(output_text(&name));
    bool has_usage = !stating->is_cpu_wide && !target->pids && !target->tids && !target->user &&
                     stating->tally.user.mean + stating->tally.system.mean > 0;
    stat_write_title(&options->format, name.data, stating->tally.elapsed.count, &stating->out);
    stat_write_counts(&options->format, &stating->tally, 0, &stating->out);
    stat_write_times(&options->format, &stating->tally, has_usage,
                     options->table ? &stating->each_run : NULL, &stating->out);
    tally_clear(&stating->tally);
    return output_flush(&stating->out);
}

static struct error *check_options(const struct stating *stating)
{
    const struct stat_options *options = stating->options;
    bool splits_cpus = options->per_cpu || options->per_core || options->per_socket;
    const struct {
        bool is_wrong;
        const char *message;
    } checks[] = {
        {options->format.json && options->format.separator, "give either -x or -j"},
        {options->all_user && options->all_kernel, "give either --all-user or --all-kernel"},
        {options->per_cpu + options->per_core + options->per_socket + options->per_thread > 1,
         "give only one of -A, --per-core, --per-socket and --per-thread"},
        {splits_cpus && !stating->is_cpu_wide, "-A, --per-core and --per-socket need -a or -C"},
        {options->per_thread && !options->target.pids && !options->target.tids,
         "--per-thread needs -p or -t"},
        {options->runs != 1 && !stating->invocation->argc, "-r needs a command to repeat"},
        {options->runs != 1 && options->interval_ms, "give either -r or -I"},
        {options->table && options->runs < 2, "--table needs -r with 2 or more"},
        {options->interval_count && !options->interval_ms, "--interval-count needs -I"},
        {options->timeout_ms && options->interval_ms,
         "with -I, use --interval-count, not --timeout"},
        {(options->timeout_ms | options->interval_ms | options->delay_ms) > UINT32_MAX,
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
    const struct target_options *target = &options->target;
    invocation_set_verbosity(invocation, options->quiet, options->verbose);
    options->format.repeated = options->runs > 1;
    if (options->format.separator && !strcmp(options->format.separator, "\\t"))
        options->format.separator = "\t";
    AUTO(stating) struct stating stating = {invocation, options, .log_fd = -1};
    stating.is_cpu_wide =
        !target->pids && !target->tids && !target->user &&
        (target->all_cpus || target->cpus || target->cgroups || !invocation->argc);
    stating.tally = (struct tally){&stating.events.list,
                                   options->per_cpu      ? SPLIT_CPU
                                   : options->per_core   ? SPLIT_CORE
                                   : options->per_socket ? SPLIT_SOCKET
                                   : options->per_thread ? SPLIT_THREAD
                                                         : SPLIT_NONE,
                                   options->no_scaling};
    TRY(check_options(&stating));
    TRY(choose_events(&stating));
    TRY(open_output(&stating));

    AUTO(saved_handlers) UNUSED struct saved_handlers saved = stop_signals_catch();
    for (uint64_t done = 1; !stating.was_stopped; done++) {
        TRY(run_between_hooks(&stating));
        stating.was_stopped |= done == options->runs || stop_signal_came();
        if (stating.was_stopped || !options->runs)
            TRY(print_result(&stating));
    }
    return stating.draft.path ? file_draft_commit(&stating.draft) : NULL;
}

static void free_options(void *options)
{
    vec_cleanup(&((struct stat_options *)options)->events);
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
    .groups = (const struct option_group[]){{"Events", event_option_specs, FIELD(events)},
                                            {"Target", target_option_specs, FIELD(target)},
                                            {"Counting", counting_specs, 0},
                                            {"Output", output_specs, 0},
                                            {0}},
    .absent =
        "-b --bpf-prog --bpf-counters --bpf-attr-map --pfm-events --for-each-cgroup --control "
        "--interval-clear --metric-only --per-die --per-cluster --per-cache --per-node -T "
        "--transaction -M --metrics --metric-no-group --metric-no-merge --metric-no-threshold "
        "--no-merge --hybrid-merge --topdown --td-level --smi-cost --percore-show-thread "
        "--summary --no-csv-summary --cputype --iostat -S --sync -g --group",
    .options_end_at_argument = true,
    .options_size = sizeof(struct stat_options),
    .defaults = &(
        const struct stat_options){.runs = 1, .log_fd = STDERR_FILENO, .format.group_digits = true},
    .run = run,
    .free_options = free_options,
};
REGISTER_COMMAND(stat_command);
