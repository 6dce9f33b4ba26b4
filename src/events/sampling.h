/* What each sample holds and how often one is taken: from options to the events' attrs. */
#pragma once

#include "base/notes.h"
#include "events/event_list.h"
#include "events/target.h"

enum { FREQUENCY_DEFAULT = 4000 };
#define FREQUENCY_MAX UINT64_MAX

/* Zeroed is the default. An event's own terms come first. */
struct sampling {
    uint64_t frequency, period; /* Set at most one. Tracepoints and breakpoints default to 1. */
    bool strict_frequency;      /* A frequency that the kernel refuses is an error. */
    struct call_graph call_graph;
    uint64_t user_registers, interrupt_registers; /* These are masks of PERF_REG_ bits. */
    uint64_t branch_types;                        /* These are PERF_SAMPLE_BRANCH_ bits. */
    bool data_addresses;                          /* The data mappings are recorded too. */
    bool physical_addresses, data_page_size, code_page_size;
    bool weight, transaction, raw, cpu, always_period, identifier;
    bool thread_counts; /* Each thread's count is written as a READ record. */
    bool no_samples;
    bool switch_events, namespaces, cgroups;
    bool data_mappings, data_sources, running_times;
    bool all_user, all_kernel;
    bool user_chains_only, kernel_chains_only;
    bool off_cpu;
    bool arguments;    /* Each process's arguments are stored. */
    bool no_runtimes;  /* Do not read the memory of language runtimes. */
    const char *clock; /* This is a name such as "realtime"; NULL means CLOCK_MONOTONIC. */
};

/* Returns what -g means: unwinding, or frame pointers on an architecture that is not unwound. */
struct call_graph call_graph_default(void);

/* "any_call,u" and so on. */
struct error *branch_types_parse(const char *text, uint64_t *types);

/* Completes the events' attrs. The first also asks for the side-band records. */
struct error *sampling_configure(const struct sampling *sampling, const struct target *target,
                                 struct event_list *events, const struct notes *notes);
