/* locus mem record and locus c2c record: `record`, with the events that sample loads and stores. */
#include "arch/code_flow.h"
#include "cli/commands/record.h"
#include "cli/options.h"
#include "events/counters.h"
#include "events/memory_events.h"

#include <sys/utsname.h>

struct memory_record_options {
    struct record_options record;
    const char *type;
    uint64_t load_latency;
    bool infer;
};

#define FIELD(name) offsetof(struct memory_record_options, name)
#define INFER_OPTION                                                                               \
    {                                                                                              \
        0, "infer", OPTION_FLAG, FIELD(infer), NULL,                                               \
            "Sample a timer, even if the CPU could measure"                                        \
    }

static const struct option_spec mem_specs[] = {
    {'t', "type", OPTION_STRING, FIELD(type), "KINDS",
     "One of load, store and load,store (the default)"},
    {0, "ldlat", OPTION_NUMBER, FIELD(load_latency), "CYCLES", "Only slower loads (default 30)"},
    {'U', "all-user", OPTION_FLAG, FIELD(record.sampling.all_user), NULL, "Only user code"},
    {'K', "all-kernel", OPTION_FLAG, FIELD(record.sampling.all_kernel), NULL, "Only the kernel"},
    INFER_OPTION,
    {0},
};

static const struct option_spec c2c_specs[] = {
    {'l', "ldlat", OPTION_NUMBER, FIELD(load_latency), "CYCLES", "Only slower loads (default 30)"},
    {'u', "all-user", OPTION_FLAG, FIELD(record.sampling.all_user), NULL, "Only user code"},
    {'k', "all-kernel", OPTION_FLAG, FIELD(record.sampling.all_kernel), NULL, "Only the kernel"},
    INFER_OPTION,
    {0},
};

static struct error *read_request(const struct memory_record_options *options,
                                  struct memory_request *request)
{
    const char *type = options->type ?: "load,store";
    bool both = !strcmp(type, "load,store") || !strcmp(type, "store,load");
    *request = (struct memory_request){.loads = both || !strcmp(type, "load"),
                                       .stores = both || !strcmp(type, "store"),
                                       .only_user = options->record.sampling.all_user,
                                       .only_kernel = options->record.sampling.all_kernel,
                                       .load_latency = options->load_latency};
    if (!request->loads && !request->stores)
        return error_new(ERROR_USAGE, "the type is load, store or load,store, not '%s'", type);
    return NULL;
}

/* perf's manual names the two events of a CPU; -e takes them to mean -t. */
static void take_event_names(struct memory_record_options *options)
{
    event_requests *events = &options->record.events;
    bool loads = false, stores = false;
    size_t kept = 0;
    VEC_EACH (event, events) {
        if (!strcmp(event->text, "ldlat-loads"))
            loads = true;
        else if (!strcmp(event->text, "ldlat-stores"))
            stores = true;
        else if (strcmp(event->text, "mem-ldst") != 0)
            events->items[kept++] = *event;
    }
    events->count = kept;
    if (loads != stores)
        options->type = loads ? "load" : "store";
}

/* A hypervisor or a lack of privilege can refuse what sysfs lists. */
static struct error *try_opening(const char *events, bool *opens)
{
    AUTO(event_list) struct event_list list = {0};
    TRY(event_list_parse(&list, events, NULL));
    *opens = true;
    VEC_EACH (spec, &list.specs) {
        enum { PROBE_PERIOD = 1 << 16 };
        struct perf_event_attr attr = spec->attr;
        attr.sample_period = PROBE_PERIOD;
        *opens &= counter_is_supported(&attr);
    }
    return NULL;
}

static struct error *choose_hardware(const struct invocation *invocation,
                                     const struct memory_request *request, struct output *events)
{
    const struct memory_record_options *options = invocation->options;
    bool opens = false;
    TRY(memory_events_choose(NULL, request, events));
    TRY_ALLOC(output_text(events));
    if (events->size)
        TRY(try_opening(events->data, &opens));
    /* Some kernels offer IBS only for whole CPUs, which the probe does not try. */
    if (opens || (events->size && (options->record.target.all_cpus || options->record.target.cpus)))
        return NULL;
    note(invocation->notes, NOTE_INFO, "%s%s, so addresses will be inferred from timer samples",
         events->size ? "the kernel refuses " : "this machine cannot sample loads and stores",
         events->data);
    events->size = 0;
    return NULL;
}

static void add_timer(struct sampling *sampling, struct output *events)
{
    sampling->user_registers |= register_file_of(arch_of_host())->sampled_mask;
    output_string(events, events->size ? ",cpu-clock:u" : "cpu-clock:u");
}

static struct error *use_timer(const struct invocation *invocation,
                               const struct memory_request *request, struct sampling *sampling,
                               struct output *events)
{
    enum arch arch = arch_of_host();
    if (!code_flow_supports(arch))
        return error_new(ERROR_UNSUPPORTED,
                         "addresses are inferred on x86-64 and aarch64, not on %s",
                         arch_name(arch));
    if (request->only_kernel)
        return error_new(ERROR_UNSUPPORTED, "addresses are inferred only for user code, so "
                                            "--all-kernel needs a CPU that samples loads");
    if (!request->loads || !request->stores || request->load_latency)
        note(invocation->notes, NOTE_WARNING,
             "a timer samples loads and stores alike, and knows no latency; `locus mem report "
             "--sort op,symbol_daddr` tells them apart");
    add_timer(sampling, events);
    return NULL;
}

static struct error *list_events(const struct memory_request *request)
{
    AUTO(output) struct output events = {0}, out = output_to(STDOUT_FILENO, "standard output");
    TRY(memory_events_choose(NULL, request, &events));
    TRY_ALLOC(output_text(&events));
    if (events.size)
        output_printf(&out, "%s: measured\n", events.data);
    output_string(&out, "cpu-clock:u: inferred\n");
    return output_flush(&out);
}

/* perf takes the options of `record` after "--", as in `c2c record -- -g -a sleep 1`. */
static struct error *parse_more_options(const struct command *command,
                                        struct invocation *invocation)
{
    if (!invocation->argc || invocation->argv[0][0] != '-')
        return NULL;
    void *so_far = invocation->options;
    struct command continued = *command;
    continued.defaults = so_far;
    bool wants_help = false;
    struct error *error = options_parse(&continued, invocation, &wants_help);
    /* What the options own has moved to the copy, if there was memory for one. */
    if (invocation->options)
        free(so_far);
    else
        invocation->options = so_far;
    return error || !wants_help ? error : error_new(ERROR_USAGE, "put --help before '--'");
}

static const struct command mem_record, c2c_record;

/* IBS gives no HITM before Zen 4, and no address before Linux 6.1. A report then infers them. */
static bool needs_timer_too(const struct command *command, const struct memory_request *request,
                            const struct output *events)
{
    struct utsname system;
    bool is_old = uname(&system) == 0 && strverscmp(system.release, "6.1") < 0;
    return events->size && strstr(events->data, "ibs_op") && !request->only_kernel &&
           (command == &c2c_record || is_old);
}

static struct error *run_memory_record(const struct command *command, struct invocation *invocation)
{
    TRY(parse_more_options(command, invocation));
    struct memory_record_options *options = invocation->options;
    struct record_options *record = &options->record;
    struct memory_request request;
    invocation_set_verbosity(invocation, record->quiet, record->verbose);
    take_event_names(options);
    TRY(read_request(options, &request));
    if (record->events.count && !strcmp(record->events.items[0].text, "list"))
        return list_events(&request);

    AUTO(output) struct output events = {0};
    record->sampling.data_addresses = record->sampling.cpu = true;
    /* A plain --heap asks here only for the names of blocks. */
    record->heap.logs = record->heap.interval;
    record->heap.interval = record->heap.is_exact ? record->heap.interval : 0;
    if (!record->events.count && !options->infer)
        TRY(choose_hardware(invocation, &request, &events));
    record->sampling.weight |= events.size || record->events.count;
    if (!record->events.count && !events.size)
        TRY(use_timer(invocation, &request, &record->sampling, &events));
    else if (needs_timer_too(command, &request, &events))
        add_timer(&record->sampling, &events);
    if (events.size)
        TRY_ALLOC(output_text(&events) &&
                  VEC_PUSH(&record->events, (struct event_request){events.data}));
    return record_run(invocation, record);
}

static struct error *run_mem_record(struct invocation *invocation)
{
    return run_memory_record(&mem_record, invocation);
}

static struct error *run_c2c_record(struct invocation *invocation)
{
    return run_memory_record(&c2c_record, invocation);
}

static void free_options(void *options)
{
    record_options_cleanup(&((struct memory_record_options *)options)->record);
}

#define DESCRIPTION                                                                                \
    "Records as `locus record` does, with data addresses. It uses Intel's PEBS or AMD's IBS "      \
    "where "                                                                                       \
    "the machine has them. Elsewhere, as on most virtual machines, it samples a timer with the "   \
    "user registers, from which the report infers addresses. `-e list` shows the choice."

static const struct command mem_record = {
    .name = "mem record",
    .summary = "Sample the loads and stores of a command",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = DESCRIPTION,
    .examples = "locus mem record ./app\n"
                "locus mem record --heap ./app\n"
                "locus mem record -t load --ldlat 100 -p 1234",
    .groups = (const struct option_group[]){{"Memory", mem_specs, 0},
                                            RECORD_OPTION_GROUPS(FIELD(record)),
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct memory_record_options),
    .run = run_mem_record,
    .free_options = free_options,
};
REGISTER_COMMAND(mem_record);

static const struct command c2c_record = {
    .name = "c2c record",
    .summary = "Sample loads and stores, to find contended cache lines",
    .usage = "[OPTIONS] [[--] COMMAND [ARGUMENT...]]",
    .description = DESCRIPTION,
    .examples = "locus c2c record ./app\n"
                "locus c2c record -a -- sleep 5",
    .groups = (const struct option_group[]){{"Memory", c2c_specs, 0},
                                            RECORD_OPTION_GROUPS(FIELD(record)),
                                            {0}},
    .options_end_at_argument = true,
    .options_size = sizeof(struct memory_record_options),
    .run = run_c2c_record,
    .free_options = free_options,
};
REGISTER_COMMAND(c2c_record);
