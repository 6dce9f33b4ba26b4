/* locus lock: contention for the kernel's locks. `locus waits` shows that for a program's own. */
#include "cli/recording/scratch_recording.h"
#include "perfdata/reading/overwrite.h"
#include "session/ranges.h"
#include "view/waits/lock_text.h"

static struct error *add_lock_events(struct record_options *options)
{
    TRY_ALLOC(
        VEC_PUSH(&options->events, (struct event_request){"lock:contention_begin,"
                                                          "lock:contention_end/call-graph=no/"}));
    /* The callers that matter are the kernel's, so nothing needs unwinding. */
    struct call_graph *graph = &options->sampling.call_graph;
    graph->mode = graph->mode ?: CALL_GRAPH_FP;
    options->ring_pages = options->ring_pages ?: geteuid() ? 0 : 1024;
    return NULL;
}

static struct error *run_record(struct invocation *invocation)
{
    TRY(add_lock_events(invocation->options));
    return record_run(invocation, invocation->options);
}

static const struct command lock_record = {
    .name = "lock record",
    .summary = "Record contention for the kernel's locks",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = "Like record, with the start and the end of each wait for a kernel lock as "
                   "events. It needs Linux 5.19.",
    .examples = "locus lock record ./app && locus lock contention",
    .groups = (const struct option_group[]){RECORD_OPTION_GROUPS(0), {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct record_options),
    .run = run_record,
    .free_options = record_options_cleanup,
};
REGISTER_COMMAND(lock_record);

struct contention_options {
    struct input_options input;
    struct record_options record;
    struct lock_options locks;
    struct lock_style style;
    const char *key, *fields, *output;
    bool by_thread, by_address, is_live;
};

#define FIELD(name) offsetof(struct contention_options, name)

static const struct option_spec report_specs[] = {
    {'k', "key", OPTION_STRING, FIELD(key), "KEY",
     "sort by contended, wait_total, wait_max, wait_min or avg_wait"},
    {'F', "field", OPTION_STRING, FIELD(fields), "KEYS", "the columns, from the same keys"},
    {'t', "threads", OPTION_FLAG, FIELD(by_thread), NULL, "a row for each thread"},
    {'l', "lock-addr", OPTION_FLAG, FIELD(by_address), NULL, "a row for each lock"},
    {'E', "entries", OPTION_NUMBER, FIELD(style.rows), "N", "show only N rows"},
    {'x', "field-separator", OPTION_STRING, FIELD(style.separator), "TEXT",
     "put TEXT between columns, and give times in nanoseconds"},
    {0, "max-stack", OPTION_NUMBER, FIELD(locks.max_stack), "N",
     "with -v, show N callers (default 8)"},
    {'Y', "type-filter", OPTION_STRING, FIELD(locks.types), "TYPES",
     "only these kinds, such as spinlock,rwsem:W"},
    {'L', "lock-filter", OPTION_STRING, FIELD(locks.locks), "LOCKS",
     "only these addresses or names"},
    {'S', "callstack-filter", OPTION_STRING, FIELD(locks.callers), "NAMES",
     "only waits below these functions"},
    {0, "output", OPTION_STRING, FIELD(output), "FILE", "write to FILE"},
    {0},
};

static const struct option_spec target_specs[] = {
    {'b', "use-bpf", OPTION_FLAG, FIELD(is_live), NULL, "record first, though with no BPF"},
    {'a', "all-cpus", OPTION_FLAG, FIELD(record.target.all_cpus), NULL, "record all CPUs"},
    {'C', "cpu", OPTION_STRING, FIELD(record.target.cpus), "CPUS", "only these CPUs"},
    {'p', "pid", OPTION_STRING, FIELD(record.target.pids), "PIDS", "only these processes"},
    {0, "tid", OPTION_STRING, FIELD(record.target.tids), "TIDS", "only these threads"},
    {0},
};

static struct error *choose(struct contention_options *options)
{
    AUTO(vec) byte_vec keys = {0};
    if (options->by_thread && options->by_address)
        return error_new(ERROR_USAGE, "choose either --threads or --lock-addr");
    options->locks.grouping = options->style.grouping = options->by_thread    ? LOCKS_BY_THREAD
                                                        : options->by_address ? LOCKS_BY_ADDRESS
                                                                              : LOCKS_BY_CALLER;
    options->locks.max_stack *=
        options->input.verbose && options->locks.grouping == LOCKS_BY_CALLER;
    options->style.no_heading = options->input.quiet;
    TRY(words_parse("--key", options->key, lock_measure_names, &keys));
    options->locks.order = keys.items[0];
    TRY(words_parse("--field", options->fields, lock_measure_names, &options->style.measures));
    return options->output ? overwrite_refuse(options->output) : NULL;
}

static struct error *show(struct invocation *invocation, const struct input_options *input)
{
    const struct contention_options *options = invocation->options;
    AUTO(session) struct session *session = NULL;
    AUTO(lock_contention) struct lock_contention contention = {0};
    AUTO(file_draft) struct file_draft draft = {0};
    TRY(input_open(input, invocation, &session));
    TRY(lock_contention_find(session, &options->locks, &contention));
    if (options->output)
        TRY(input_open_output(input, options->output, 0666, &draft));
    AUTO(output)
    struct output out = options->output ? output_to(draft.fd, options->output) : paged_stdout();
    lock_contention_print(&contention, &options->style, &out);
    TRY(output_flush(&out));
    return options->output ? file_draft_commit(&draft) : NULL;
}

static struct error *run_contention(struct invocation *invocation)
{
    struct contention_options *options = invocation->options;
    const struct target_options *target = &options->record.target;
    TRY(choose(options));
    if (options->is_live || invocation->argc) {
        TRY(add_lock_events(&options->record));
        return record_and_read(invocation, &options->record, &options->input, show);
    }
    options->locks.pids = target->pids;
    options->locks.tids = target->tids;
    options->locks.cpus = target->cpus;
    return show(invocation, &options->input);
}

static void free_options(void *context)
{
    struct contention_options *options = context;
    record_options_cleanup(&options->record);
    vec_cleanup(&options->style.measures);
}

static const struct command lock_contention = {
    .name = "lock contention",
    .summary = "Show the waits for the kernel's locks",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description =
        "Sums the waits of a recording of `lock record`, perf's too, by the kind of lock "
        "and the function that took it. With COMMAND or -b it records first.",
    .examples = "locus lock contention -E 10\nlocus lock contention -ab -- sleep 1",
    .groups = (const struct option_group[]){{"Report", report_specs, 0},
                                            {"Target", target_specs, 0},
                                            {"Input", input_option_specs, FIELD(input)},
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct contention_options),
    .defaults =
        &(const struct contention_options){.key = "wait_total",
                                           .fields = "contended,wait_total,wait_max,avg_wait",
                                           .locks.max_stack = 8},
    .run = run_contention,
    .free_options = free_options,
};
REGISTER_COMMAND(lock_contention);
