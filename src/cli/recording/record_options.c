/* The options of `locus record`, in groups that other commands share. */
#include "arch/registers.h"
#include "cli/commands/record.h"
#include "events/system_files.h"
#include "perfdata/writer.h"

#include <ctype.h>
#include <inttypes.h>

enum { COMPRESSION_LEVEL_MAX = 22, BITS_PER_UNIT = 10 };
#define RING_PAGES_MAX (UINT64_C(1) << 20)

static struct error *add_events(void *field, const char *argument)
{
    TRY_ALLOC(VEC_PUSH((event_requests *)field, (struct event_request){argument, false}));
    return NULL;
}

static struct error *add_filter(void *field, const char *argument)
{
    event_requests *requests = field;
    if (!requests->count)
        return error_new(ERROR_USAGE, "a filter must follow the -e that it is for");
    TRY_ALLOC(VEC_PUSH(requests, (struct event_request){argument, true}));
    return NULL;
}

const struct option_spec event_option_specs[] = {
    {'e', "event", OPTION_CUSTOM, 0, "EVENTS", "events, separated by commas; see `locus list`",
     add_events},
    {0, "filter", OPTION_CUSTOM, 0, "FILTER", "a filter for the tracepoints of the last -e",
     add_filter},
    {0},
};

#define TARGET(field) offsetof(struct target_options, field)

const struct option_spec target_option_specs[] = {
    {'p', "pid", OPTION_STRING, TARGET(pids), "PIDS", "running processes, with all their threads",
     NULL},
    {0, "descendants", OPTION_FLAG, TARGET(descendants), NULL,
     "with -p, also the processes that already descend from them", NULL},
    {'t', "tid", OPTION_STRING, TARGET(tids), "TIDS", "running threads", NULL},
    {'u', "uid", OPTION_STRING, TARGET(user), "USER", "all the processes of a user", NULL},
    {'a', "all-cpus", OPTION_FLAG, TARGET(all_cpus), NULL,
     "everything that runs; the default with no command", NULL},
    {'C', "cpu", OPTION_STRING, TARGET(cpus), "CPUS", "only these CPUs, such as 0-3,8", NULL},
    {'G', "cgroup", OPTION_STRING, TARGET(cgroups), "NAMES",
     "only this cgroup, or one for each event", NULL},
    {0},
};

static struct error *parse_frequency(void *field, const char *argument)
{
    uint64_t *frequency = field;
    if (strcmp(argument, "max") == 0)
        *frequency = FREQUENCY_MAX;
    else if (!number_parse(argument, frequency) || !*frequency)
        return error_new(ERROR_USAGE, "the frequency must be a number above 0 or 'max', not '%s'",
                         argument);
    return NULL;
}

static struct error *parse_period(void *field, const char *argument)
{
    uint64_t *period = field;
    if (!number_parse(argument, period) || !*period)
        return error_new(ERROR_USAGE, "the period must be a number above 0, not '%s'", argument);
    return NULL;
}

static struct error *enable_call_graph(void *field, UNUSED const char *argument)
{
    struct call_graph *graph = field;
    if (!graph->mode)
        *graph = call_graph_default();
    return NULL;
}

struct error *call_graph_option_parse(void *field, const char *argument)
{
    return call_graph_parse(argument, field);
}

#define SAMPLING(field) offsetof(struct sampling, field)

const struct option_spec sampling_option_specs[] = {
    {'F', "freq", OPTION_CUSTOM, SAMPLING(frequency), "HZ",
     "samples a second, or 'max' (default 4000)", parse_frequency},
    {'c', "count", OPTION_CUSTOM, SAMPLING(period), "N", "one sample for every N events",
     parse_period},
    {'g', NULL, OPTION_CUSTOM, SAMPLING(call_graph), NULL,
     "record call stacks, unwound as they are taken", enable_call_graph},
    {0, "call-graph", OPTION_CUSTOM, SAMPLING(call_graph), "MODE",
     "record call graphs: fp[,DEPTH], dwarf[,SIZE], auto[,SIZE] or lbr", call_graph_option_parse},
    {0, "no-runtimes", OPTION_FLAG, SAMPLING(no_runtimes), NULL,
     "do not read the memory of Python, Java, Node.js and the like", NULL},
    {0},
};

static struct error *parse_registers(void *field, const char *argument)
{
    return registers_parse(arch_of_host(), argument, field);
}

static struct error *parse_branch_types(void *field, const char *argument)
{
    return branch_types_parse(argument ?: "any", field);
}

#define CONTENT_FLAG(letter, name, field, help)                                                    \
    {                                                                                              \
        letter, name, OPTION_FLAG, SAMPLING(field), NULL, help, NULL                               \
    }

const struct option_spec content_option_specs[] = {
    CONTENT_FLAG(0, "off-cpu", off_cpu, "also record waits, with their stacks and their wakers"),
    CONTENT_FLAG(0, "latency", switch_events, "context switches, for report --latency"),
    CONTENT_FLAG(0, "argv", arguments, "each process's arguments, which may hold secrets"),
    CONTENT_FLAG('d', "data", data_addresses, "data addresses, and the mappings that name them"),
    CONTENT_FLAG(0, "phys-data", physical_addresses, "physical data addresses"),
    CONTENT_FLAG(0, "data-page-size", data_page_size, "the page size at the data address"),
    CONTENT_FLAG(0, "code-page-size", code_page_size, "the page size at the code address"),
    CONTENT_FLAG('W', "weight", weight, "weights, such as a load's latency"),
    CONTENT_FLAG(0, "transaction", transaction, "transaction flags"),
    {'b', "branch-any", OPTION_CUSTOM, SAMPLING(branch_types), NULL, "the latest branches taken",
     parse_branch_types},
    {'j', "branch-filter", OPTION_CUSTOM, SAMPLING(branch_types), "KINDS",
     "the latest branches of some kinds, such as any_call,u", parse_branch_types},
    {0, "user-regs", OPTION_CUSTOM, SAMPLING(user_registers), "[NAMES]",
     "user registers; '?' lists them", parse_registers},
    {'I', "intr-regs", OPTION_CUSTOM, SAMPLING(interrupt_registers), "[NAMES]",
     "registers at the interrupt", parse_registers},
    CONTENT_FLAG('P', "period", always_period, "the period, even when it is fixed"),
    CONTENT_FLAG('R', "raw-samples", raw, "raw payloads, as tracepoints always have"),
    CONTENT_FLAG(0, "sample-cpu", cpu, "the CPU"),
    CONTENT_FLAG(0, "sample-identifier", identifier, "the counter's id, even for one event"),
    CONTENT_FLAG('s', "stat", thread_counts, "each thread's counts"),
    CONTENT_FLAG('n', "no-samples", no_samples, "no samples, only the other records"),
    CONTENT_FLAG(0, "switch-events", switch_events, "a record for each context switch"),
    CONTENT_FLAG(0, "namespaces", namespaces, "a record for each change of namespace"),
    CONTENT_FLAG(0, "all-cgroups", cgroups, "each sample's cgroup, and the cgroups' paths"),
    CONTENT_FLAG(0, "data-mmap", data_mappings, "the mappings of data too"),
    CONTENT_FLAG(0, "sample-mem-info", data_sources, "where each access found its data"),
    CONTENT_FLAG(0, "running-time", running_times, "the enabled and running times of :S events"),
    CONTENT_FLAG(0, "all-user", all_user, "sample only user code"),
    CONTENT_FLAG(0, "all-kernel", all_kernel, "sample only the kernel"),
    CONTENT_FLAG(0, "user-callchains", user_chains_only, "only the user part of call graphs"),
    CONTENT_FLAG(0, "kernel-callchains", kernel_chains_only,
                 "only the kernel's part of call graphs"),
    CONTENT_FLAG(0, "strict-freq", strict_frequency, "fail rather than lower the frequency"),
    {'k', "clockid", OPTION_STRING, SAMPLING(clock), "CLOCK",
     "monotonic (default), monotonic_raw, realtime, boottime or tai", NULL},
    {0},
};

bool size_parse(const char *text, uint64_t *bytes)
{
    static const char units[] = "BKMG";
    char *end = NULL;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end && !end[1] ? strchr(units, toupper((unsigned char)*end)) : NULL;
    return isdigit((unsigned char)*text) && unit &&
           !__builtin_mul_overflow(number, UINT64_C(1) << BITS_PER_UNIT * (unit - units), bytes);
}

struct error *ring_pages_parse(void *field, const char *argument)
{
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE), pages = 0, bytes = 0;
    if (size_parse(argument, &bytes))
        pages = bytes / page_size + (bytes % page_size != 0);
    else if (!number_parse(argument, &pages))
        pages = 0;
    if (!pages || pages > RING_PAGES_MAX)
        return error_new(ERROR_USAGE,
                         "a buffer is 1 to %" PRIu64 " pages, or a size such as 4M, not '%s'",
                         RING_PAGES_MAX, argument);
    uint32_t *rounded = field;
    for (*rounded = 1; *rounded < pages;)
        *rounded *= 2;
    return NULL;
}

static struct error *parse_size_limit(void *field, const char *argument)
{
    if (!size_parse(argument, field))
        return error_new(ERROR_USAGE, "a size ends with B, K, M or G, unlike '%s'", argument);
    return NULL;
}

static struct error *parse_heap(void *field, const char *argument)
{
    uint64_t bytes = HEAP_INTERVAL_DEFAULT;
    if ((argument && !size_parse(argument, &bytes) && !number_parse(argument, &bytes)) || !bytes ||
        bytes > HEAP_INTERVAL_MAX)
        return error_new(ERROR_USAGE, "--heap takes from 1 byte to 1024G, such as 64K, not '%s'",
                         argument);
    *(struct heap_options *)field = (struct heap_options){bytes, .is_exact = argument != NULL};
    return NULL;
}

static struct error *parse_compression(void *field, const char *argument)
{
    uint64_t level = USUAL_COMPRESSION_LEVEL;
    if (argument && *argument == '=') /* cargo flamegraph passes -z=N. */
        argument++;
    if (argument && (!number_parse(argument, &level) || level > COMPRESSION_LEVEL_MAX))
        return error_new(ERROR_USAGE, "the compression level is 0 to %d, not '%s'",
                         COMPRESSION_LEVEL_MAX, argument);
    *(int *)field = (int)level;
    return NULL;
}

#define RECORD(field) offsetof(struct record_options, field)
#define RECORD_FLAG(letter, name, field, help)                                                     \
    {                                                                                              \
        letter, name, OPTION_FLAG, RECORD(field), NULL, help, NULL                                 \
    }

const struct option_spec record_option_specs[] = {
    {'o', "output", OPTION_STRING, RECORD(output), "FILE",
     "write to FILE (default perf.data), or - for a pipe", NULL},
    {'z', "compression-level", OPTION_CUSTOM, RECORD(compression_level), "[LEVEL]",
     "compress with zstd (default level 3); -z0 does not", parse_compression},
    {'m', "mmap-pages", OPTION_CUSTOM, RECORD(ring_pages), "SIZE",
     "each ring buffer's pages, or a size such as 4M", ring_pages_parse},
    {0, "heap", OPTION_CUSTOM, RECORD(heap), "[BYTES]",
     "also sample allocations, one in BYTES (512K); with data addresses, name their blocks",
     parse_heap},
    {0, "max-size", OPTION_CUSTOM, RECORD(size_limit), "SIZE",
     "stop recording at this size, such as 200M", parse_size_limit},
    RECORD_FLAG('i', "no-inherit", target.no_inherit, "do not follow new threads and children"),
    RECORD_FLAG(0, "exclude-perf", excludes_recorder,
                "leave out the recorder's own hits of tracepoints"),
    RECORD_FLAG(0, "inherit", target.inherit, "follow them even with -t"),
    RECORD_FLAG(0, "per-thread", target.per_thread, "a buffer for each thread; implies -i"),
    RECORD_FLAG('B', "no-buildid", no_build_ids, "store no names or build ids"),
    RECORD_FLAG('N', "no-buildid-cache", no_effect, "no effect: there is no cache"),
    RECORD_FLAG('T', "timestamp", timestamps, "no effect: samples always have a time"),
    RECORD_FLAG('q', "quiet", quiet, "print only warnings and errors"),
    {'v', "verbose", OPTION_COUNT, RECORD(verbose), NULL, "show the events and buffers in use",
     NULL},
    {0},
};

void record_options_cleanup(void *options)
{
    struct record_options *record = options;
    vec_cleanup(&record->events);
    vec_cleanup(&record->delay.toggles_ms);
}
