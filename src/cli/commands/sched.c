/* locus sched: the scheduler's tracepoints, and the reports on them that perf has. */
#include "cli/commands/record.h"
#include "cli/input.h"
#include "view/waits/sched_text.h"

static struct error *run_record(struct invocation *invocation)
{
    struct record_options *options = invocation->options;
    const struct target_options *target = &options->target;
    TRY_ALLOC(VEC_PUSH(
        &options->events,
        (struct event_request){"sched:sched_switch,sched:sched_stat_runtime/call-graph=no/,"
                               "sched:sched_waking,sched:sched_wakeup_new/call-graph=no/,"
                               "sched:sched_migrate_task/call-graph=no/"}));
    /* On single processes, sched_switch tells only when they leave a CPU. */
    options->sampling.switch_events |= target->pids || target->tids || target->user;
    options->target.all_cpus |= !target->pids && !target->tids && !target->user && !target->cpus;
    options->ring_pages = options->ring_pages ?: geteuid() ? 0 : 1024;
    return record_run(invocation, options);
}

static const struct command sched_record = {
    .name = "sched record",
    .summary = "Record the scheduler's events on the whole machine",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = "Like record, with every context switch, wake-up and migration as events. It "
                   "covers all CPUs, as in perf, unless -p, -t, -u or -C names a target.",
    .examples = "locus sched record -- sleep 1 && locus sched latency\n"
                "locus sched record -g -p 1234 -- sleep 1 && locus waits",
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS(0), {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct record_options),
    .run = run_record,
    .free_options = record_options_cleanup,
};
REGISTER_COMMAND(sched_record);

struct sched_options {
    struct input_options input;
    struct filter_spec filter;
    struct timehist_style style;
    const char *sort;
    bool by_thread, only_summary, with_summary, call_graphs;
};

#define FIELD(name) offsetof(struct sched_options, name)

static const struct option_spec latency_specs[] = {
    {'s', "sort", OPTION_STRING, FIELD(sort), "KEYS", "by runtime, switch, avg, max or pid"},
    {'p', "pids", OPTION_FLAG, FIELD(by_thread), NULL, "a row for each thread, not for each name"},
    {'C', "CPU", OPTION_STRING, FIELD(filter.cpus), "CPUS", "only these CPUs"},
    {0, "time", OPTION_STRING, FIELD(filter.time), "RANGES", "only these times: START,STOP"},
    {0},
};

static const struct option_spec timehist_specs[] = {
    {'s', "summary", OPTION_FLAG, FIELD(only_summary), NULL, "show only each thread's totals"},
    {'S', "with-summary", OPTION_FLAG, FIELD(with_summary), NULL,
     "show the events, then the totals"},
    {'w', "wakeups", OPTION_FLAG, FIELD(style.wakeups), NULL, "show wake-ups"},
    {'M', "migrations", OPTION_FLAG, FIELD(style.migrations), NULL, "show migrations"},
    {'n', "next", OPTION_FLAG, FIELD(style.next), NULL, "show the thread that runs next"},
    {0, "state", OPTION_FLAG, FIELD(style.state), NULL, "show the state that a thread leaves in"},
    {'V', "cpu-visual", OPTION_FLAG, FIELD(style.cpu_visual), NULL, "add a column for each CPU"},
    {'I', "idle-hist", OPTION_FLAG, FIELD(style.idle_only), NULL,
     "show only switches to and from the idle task"},
    {'g', "call-graph", OPTION_FLAG, FIELD(call_graphs), NULL,
     "show callers, if recorded (default)"},
    {0, "max-stack", OPTION_NUMBER, FIELD(style.max_stack), "N",
     "show up to N callers (default 5)"},
    {'p', "pid", OPTION_STRING, FIELD(filter.pids), "PIDS", "only these processes"},
    {'t', "tid", OPTION_STRING, FIELD(filter.tids), "TIDS", "only these threads"},
    {'C', "cpu", OPTION_STRING, FIELD(filter.cpus), "CPUS", "only these CPUs"},
    {0, "time", OPTION_STRING, FIELD(filter.time), "RANGES", "only these times: START,STOP"},
    {0},
};

static struct error *open_recording(struct invocation *invocation, struct session **out)
{
    const struct sched_options *options = invocation->options;
    if (invocation->argc)
        return error_new(ERROR_USAGE, "unexpected argument '%s'; name a recording with -i",
                         invocation->argv[0]);
    return input_open(&options->input, invocation, out);
}

static struct error *run_latency(struct invocation *invocation)
{
    const struct sched_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    AUTO(sched_stats) struct sched_stats stats = {0};
    TRY(open_recording(invocation, &session));
    TRY(sched_stats_read(session, &(struct sched_stats_options){options->filter}, &stats));
    sched_stats_keep_latencies(&stats, !options->by_thread);
    TRY(sched_stats_sort(&stats, options->sort));
    AUTO(output) struct output out = paged_stdout();
    sched_print_latencies(&stats, &out);
    return output_flush(&out);
}

static struct error *run_timehist(struct invocation *invocation)
{
    const struct sched_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    AUTO(sched_stats) struct sched_stats stats = {0};
    TRY(open_recording(invocation, &session));
    const struct recording_header *header = recording_header(session_recording(session));
    AUTO(output) struct output out = paged_stdout();
    struct timehist_style style = options->style;
    style.out = &out;
    style.cpu_count = header->cpus_available;
    bool has_stacks = false;
    VEC_EACH (event, &header->events)
        has_stacks |= event_has_stacks(*event) && options->call_graphs && !options->only_summary;
    style.max_stack *= has_stacks;
    struct sched_stats_options reading = {
        options->filter, has_stacks, options->only_summary ? NULL : timehist_print_line, &style};
    TRY(sched_stats_read(session, &reading, &stats));
    if (options->only_summary || options->with_summary) {
        TRY(sched_stats_sort(&stats, "runtime"));
        timehist_print_summary(&stats, &out);
    }
    return output_flush(&out);
}

static const struct command sched_latency = {
    .name = "sched latency",
    .summary = "Show how long threads waited for a CPU",
    .usage = "[OPTIONS]",
    .description =
        "Lists each command's CPU time, and the count, mean and maximum of its delays on "
        "a run queue. It reads a recording of `sched record`, perf's too, or of "
        "`record --off-cpu`.",
    .examples = "locus sched latency -s max",
    .groups = (const struct option_group[]){{"Report", latency_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct sched_options),
    .defaults = &(const struct sched_options){.sort = "avg,max,switch,runtime"},
    .run = run_latency,
};
REGISTER_COMMAND(sched_latency);

static const struct command sched_timehist = {
    .name = "sched timehist",
    .summary = "List each turn that a thread had on a CPU",
    .usage = "[OPTIONS]",
    .description =
        "Prints a line for each context switch, with how long the thread had been away "
        "before that turn, how much of that it spent on a run queue, and how long it ran.",
    .examples = "locus sched timehist -w --state\nlocus sched timehist -s",
    .groups = (const struct option_group[]){{"Report", timehist_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_size = sizeof(struct sched_options),
    .defaults = &(const struct sched_options){.style.max_stack = 5, .call_graphs = true},
    .run = run_timehist,
};
REGISTER_COMMAND(sched_timehist);
