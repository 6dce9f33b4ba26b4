#include "events/sampling.h"

#include "arch/registers.h"
#include "events/counters.h"
#include "events/system_files.h"

#include <inttypes.h>
#include <time.h>

enum { MAX_STACK_DEFAULT = 127, SAMPLE_RATE_DEFAULT = 100000 };

struct named_value {
    const char *name;
    uint64_t value;
};

static const struct named_value branch_types[] = {
    {"u", PERF_SAMPLE_BRANCH_USER},
    {"k", PERF_SAMPLE_BRANCH_KERNEL},
    {"hv", PERF_SAMPLE_BRANCH_HV},
    {"any", PERF_SAMPLE_BRANCH_ANY},
    {"any_call", PERF_SAMPLE_BRANCH_ANY_CALL},
    {"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN},
    {"ind_call", PERF_SAMPLE_BRANCH_IND_CALL},
    {"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX},
    {"in_tx", PERF_SAMPLE_BRANCH_IN_TX},
    {"no_tx", PERF_SAMPLE_BRANCH_NO_TX},
    {"cond", PERF_SAMPLE_BRANCH_COND},
    {"stack", PERF_SAMPLE_BRANCH_CALL_STACK},
    {"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP},
    {"call", PERF_SAMPLE_BRANCH_CALL},
    {"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS},
    {"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES},
    {"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE},
    {"hw_index", PERF_SAMPLE_BRANCH_HW_INDEX},
    {"priv", PERF_SAMPLE_BRANCH_PRIV_SAVE},
    {0},
};

static const struct named_value clocks[] = {
    {"monotonic", CLOCK_MONOTONIC},
    {"mono", CLOCK_MONOTONIC},
    {"monotonic_raw", CLOCK_MONOTONIC_RAW},
    {"raw", CLOCK_MONOTONIC_RAW},
    {"realtime", CLOCK_REALTIME},
    {"real", CLOCK_REALTIME},
    {"boottime", CLOCK_BOOTTIME},
    {"boot", CLOCK_BOOTTIME},
    {"tai", CLOCK_TAI},
    {0},
};

static const struct named_value *find_value(const struct named_value *table, const char *name,
                                            size_t length)
{
    for (; table->name; table++)
        if (strlen(table->name) == length && strncasecmp(table->name, name, length) == 0)
            return table;
    return NULL;
}

struct error *branch_types_parse(const char *text, uint64_t *types)
{
    *types = 0;
    for (const char *at = text;; at++) {
        size_t length = strcspn(at, ",");
        const struct named_value *type = find_value(branch_types, at, length);
        if (!type)
            return error_new(ERROR_USAGE,
                             "there is no kind of branch '%.*s'.\nUse any, any_call, any_ret, "
                             "ind_call, ind_jmp, call or cond, with u, k or hv",
                             (int)length, at);
        *types |= type->value;
        at += length;
        if (!*at)
            break;
    }
    if (!(*types & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
        *types |= PERF_SAMPLE_BRANCH_ANY;
    return NULL;
}

static struct error *find_clock(const char *name, int32_t *clock)
{
    static const char prefix[] = "CLOCK_";
    const char *bare = name + (strncasecmp(name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    const struct named_value *known = find_value(clocks, bare, strlen(bare));
    uint64_t number = 0;
    bool is_number = number_parse(name, &number);
    for (const struct named_value *each = clocks; is_number && each->name; each++)
        if (each->value == number)
            known = each;
    if (!known)
        return error_new(ERROR_USAGE,
                         "there is no clock '%s'; use monotonic, monotonic_raw, realtime, "
                         "boottime or tai",
                         name);
    *clock = (int32_t)known->value;
    return NULL;
}

static bool fires_on_occurrence(const struct perf_event_attr *attr)
{
    return attr->type == PERF_TYPE_TRACEPOINT || attr->type == PERF_TYPE_BREAKPOINT;
}

static void choose_rate(const struct sampling *sampling, struct perf_event_attr *attr)
{
    if (attr->sample_period)
        return;
    attr->freq = !sampling->period && (sampling->frequency || !fires_on_occurrence(attr));
    attr->sample_period = attr->freq ? sampling->frequency ?: FREQUENCY_DEFAULT : sampling->period ?: 1;
}

static struct error *limit_frequencies(const struct sampling *sampling, struct event_list *events,
                                       const struct notes *notes)
{
    uint64_t allowed = (uint64_t)kernel_setting("perf_event_max_sample_rate", SAMPLE_RATE_DEFAULT);
    uint64_t wanted = 0;
    VEC_EACH (spec, &events->specs) {
        if (!spec->attr.freq || spec->attr.sample_freq <= allowed)
            continue;
        if (spec->attr.sample_freq != FREQUENCY_MAX)
            wanted = MAX(wanted, spec->attr.sample_freq);
        spec->attr.sample_freq = allowed;
    }
    if (wanted && sampling->strict_frequency)
        return error_new(
            ERROR_LIMIT,
            "%" PRIu64 " samples a second is above the kernel's limit of %" PRIu64
            ".\nLower -F, or run: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
            wanted, allowed, wanted);
    if (wanted)
        note(notes, NOTE_WARNING,
             "%" PRIu64 " samples a second is above the kernel's limit. Using %" PRIu64
             ".\nFor more, run: sudo sysctl kernel.perf_event_max_sample_rate=%" PRIu64,
             wanted, allowed, wanted);
    return NULL;
}

struct call_graph call_graph_default(void)
{
    return (struct call_graph){.mode = registers_for_unwinding(arch_of_host()) ? CALL_GRAPH_AUTO
                                                                               : CALL_GRAPH_FP,
                               .is_implied = true};
}

static void merge_call_graph(const struct sampling *sampling, struct call_graph *graph)
{
    graph->mode = graph->mode ?: sampling->call_graph.mode;
    /* CPU time is shown beside the waits, so its stacks are unwound as theirs are. */
    if (!graph->mode && sampling->off_cpu && registers_for_unwinding(arch_of_host()))
        graph->mode = CALL_GRAPH_AUTO;
    if (!graph->mode)
        graph->mode = graph->max_stack || sampling->off_cpu ? CALL_GRAPH_FP : CALL_GRAPH_NONE;
    uint32_t usual_size = graph->mode == CALL_GRAPH_AUTO ? AUTO_STACK_DEFAULT : DWARF_STACK_DEFAULT;
    graph->adapts = !graph->stack_size && !sampling->call_graph.stack_size;
    graph->stack_size = graph->stack_size ?: sampling->call_graph.stack_size ?: usual_size;
    graph->max_stack = graph->max_stack ?: sampling->call_graph.max_stack;
}

static struct error *ask_for_call_graph(const struct sampling *sampling, struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    const struct call_graph *graph = &spec->call_graph;
    if (graph->mode == CALL_GRAPH_NONE)
        return NULL;
    const struct register_file *registers = register_file_of(arch_of_host());
    attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr->sample_max_stack = graph->max_stack;
    attr->exclude_callchain_kernel = sampling->user_chains_only;
    attr->exclude_callchain_user = sampling->kernel_chains_only;
    if (graph->mode == CALL_GRAPH_FP) {
        /* A leaf's caller may be only in the link register. */
        if (registers->count && registers->link != NO_REGISTER)
            attr->sample_regs_user |= UINT64_C(1) << registers->link;
    } else if (graph->mode == CALL_GRAPH_LBR) {
        if (attr->branch_sample_type)
            return error_new(ERROR_USAGE, "--call-graph lbr and -b or -j need the same hardware");
        attr->branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
                                   PERF_SAMPLE_BRANCH_NO_CYCLES | PERF_SAMPLE_BRANCH_NO_FLAGS;
    } else if (!sampling->kernel_chains_only) {
        uint64_t needed = registers_for_unwinding(arch_of_host());
        if (!needed)
            return error_new(ERROR_UNSUPPORTED,
                             "stacks cannot be unwound on this architecture; use --call-graph fp");
        attr->sample_type |= PERF_SAMPLE_STACK_USER;
        attr->sample_regs_user |= needed;
        attr->sample_stack_user = graph->stack_size;
        /* Where the copy ends, the recorder goes on with the frame pointers. */
        attr->exclude_callchain_user = graph->mode != CALL_GRAPH_AUTO;
    }
    return NULL;
}

static uint64_t if_set(bool condition, uint64_t bits)
{
    return condition ? bits : 0;
}

static uint64_t choose_fields(const struct sampling *sampling, const struct target *target,
                              const struct perf_event_attr *attr)
{
    bool raw = sampling->raw || attr->type == PERF_TYPE_TRACEPOINT;
    /* Asked for the period, a software event samples every occurrence whatever its period is. */
    bool period = attr->freq || sampling->always_period || (raw && attr->sample_period == 1);
    return PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
           if_set(period, PERF_SAMPLE_PERIOD) | if_set(raw, PERF_SAMPLE_RAW) |
           if_set(raw || sampling->cpu || target->kind == TARGET_CPUS, PERF_SAMPLE_CPU) |
           if_set(sampling->data_addresses, PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC) |
           if_set(sampling->data_sources, PERF_SAMPLE_DATA_SRC) |
           if_set(sampling->cgroups, PERF_SAMPLE_CGROUP) |
           if_set(sampling->physical_addresses, PERF_SAMPLE_PHYS_ADDR) |
           if_set(sampling->data_page_size, PERF_SAMPLE_DATA_PAGE_SIZE) |
           if_set(sampling->code_page_size, PERF_SAMPLE_CODE_PAGE_SIZE) |
           if_set(sampling->transaction, PERF_SAMPLE_TRANSACTION) |
           if_set(attr->branch_sample_type, PERF_SAMPLE_BRANCH_STACK) |
           if_set(attr->sample_regs_user, PERF_SAMPLE_REGS_USER) |
           if_set(attr->sample_regs_intr, PERF_SAMPLE_REGS_INTR);
}

static struct error *configure_event(const struct sampling *sampling, const struct target *target,
                                     struct event_spec *spec)
{
    struct perf_event_attr *attr = &spec->attr;
    choose_rate(sampling, attr);
    attr->sample_regs_user |= sampling->user_registers;
    /* The stack pointer tells which anonymous mapping is a thread's stack. */
    const struct register_file *registers = register_file_of(arch_of_host());
    if (sampling->data_addresses && registers->count)
        attr->sample_regs_user |= UINT64_C(1) << registers->sp;
    attr->sample_regs_intr |= sampling->interrupt_registers;
    attr->branch_sample_type = attr->branch_sample_type ?: sampling->branch_types;
    merge_call_graph(sampling, &spec->call_graph);
    TRY(ask_for_call_graph(sampling, spec));
    attr->sample_type |= choose_fields(sampling, target, attr);
    attr->sample_id_all = attr->use_clockid = true;
    attr->read_format |= PERF_FORMAT_ID;
    attr->inherit_stat |= sampling->thread_counts;
    if (sampling->thread_counts || sampling->running_times)
        attr->read_format |= PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    if (sampling->all_user || sampling->all_kernel) {
        attr->exclude_kernel = sampling->all_user;
        attr->exclude_user = sampling->all_kernel;
        attr->exclude_hv = true;
        spec->modes_given = true;
    }
    if (sampling->no_samples)
        attr->sample_period = attr->freq = 0;
    return NULL;
}

/* With :S only the leader samples, and each sample holds the counts of its whole group. */
static void configure_group_reading(struct event_list *events)
{
    VEC_EACH (spec, &events->specs) {
        const struct event_spec *leader = &events->specs.items[spec->leader];
        if (!leader->samples_group)
            continue;
        spec->attr.sample_type |= PERF_SAMPLE_READ;
        spec->attr.read_format |= if_set(leader->group_name, PERF_FORMAT_GROUP);
        if (spec != leader) {
            spec->attr.sample_period = spec->attr.freq = 0;
            spec->attr.sample_type = leader->attr.sample_type;
            spec->attr.sample_regs_user = leader->attr.sample_regs_user;
        }
    }
}

static bool kernel_accepts(struct perf_event_attr attr)
{
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    return counter_is_supported(&attr);
}

static void ask_for_side_band(const struct sampling *sampling, struct event_list *events)
{
    struct perf_event_attr *attr = &events->specs.items[0].attr;
    attr->mmap = attr->mmap2 = attr->comm = attr->comm_exec = attr->task = true;
    attr->mmap_data |= sampling->data_addresses || sampling->data_mappings;
    attr->cgroup = sampling->cgroups;
    /* perf finds unwind tables only through the mappings that hold them. */
    VEC_EACH (spec, &events->specs)
        attr->mmap_data |= spec->call_graph.mode == CALL_GRAPH_DWARF;
    attr->namespaces = sampling->namespaces;
    attr->context_switch |= sampling->switch_events;
    attr->ksymbol = kernel_accepts((struct perf_event_attr){.ksymbol = true});
    /* An inode does not tell apart the builds that were written over one another. */
    attr->build_id = kernel_accepts((struct perf_event_attr){.build_id = true});
}

static struct error *check_options(const struct sampling *sampling)
{
    if (sampling->frequency && sampling->period)
        return error_new(ERROR_USAGE, "choose either a frequency (-F) or a period (-c)");
    if (sampling->period > INT64_MAX)
        return error_new(ERROR_USAGE, "the period must be below 2^63");
    if (sampling->all_user && sampling->all_kernel)
        return error_new(ERROR_USAGE, "choose either --all-user or --all-kernel");
    if (sampling->user_chains_only && sampling->kernel_chains_only)
        return error_new(ERROR_USAGE, "choose either --user-callchains or --kernel-callchains");
    return NULL;
}

static void limit_stack_depths(struct event_list *events, const struct notes *notes)
{
    long allowed = kernel_setting("perf_event_max_stack", MAX_STACK_DEFAULT), wanted = 0;
    VEC_EACH (spec, &events->specs) {
        wanted = MAX(wanted, spec->attr.sample_max_stack);
        spec->attr.sample_max_stack = (uint16_t)MIN(spec->attr.sample_max_stack, allowed);
    }
    if (wanted > allowed)
        note(notes, NOTE_WARNING,
             "stacks of %ld frames are above the kernel's limit. Using %ld.\n"
             "For more, run: sudo sysctl kernel.perf_event_max_stack=%ld",
             wanted, allowed, wanted);
}

/* The fields that every event has alike. */
static struct error *configure_common(const struct sampling *sampling, const struct target *target,
                                      struct event_list *events)
{
    int32_t clock = CLOCK_MONOTONIC;
    if (sampling->clock)
        TRY(find_clock(sampling->clock, &clock));
    /* When attaching, the id also tells apart two counters on one thread: see overlap.h. */
    bool needs_id = events->specs.count > 1 || sampling->identifier ||
                    target->kind == TARGET_PROCESSES || target->kind == TARGET_USER;
    uint64_t fields = if_set(needs_id, PERF_SAMPLE_IDENTIFIER);
    if (sampling->weight)
        fields |= kernel_accepts((struct perf_event_attr){.sample_type = PERF_SAMPLE_WEIGHT_STRUCT})
                      ? PERF_SAMPLE_WEIGHT_STRUCT
                      : PERF_SAMPLE_WEIGHT;
    uint64_t read_format =
        if_set(kernel_accepts((struct perf_event_attr){.read_format = PERF_FORMAT_LOST}),
               PERF_FORMAT_LOST);
    VEC_EACH (spec, &events->specs)
        read_format |= spec->attr.read_format; /* perf wants one format for all */
    VEC_EACH (spec, &events->specs) {
        spec->attr.clockid = clock;
        spec->attr.sample_type |= fields;
        spec->attr.read_format = read_format;
    }
    return NULL;
}

struct error *sampling_configure(const struct sampling *sampling, const struct target *target,
                                 struct event_list *events, const struct notes *notes)
{
    TRY(check_options(sampling));
    VEC_EACH (spec, &events->specs)
        TRY(configure_event(sampling, target, spec));
    configure_group_reading(events);
    TRY(configure_common(sampling, target, events));
    ask_for_side_band(sampling, events);
    limit_stack_depths(events, notes);
    return limit_frequencies(sampling, events, notes);
}
