/* Event syntax: from text such as "{cycles,instructions}:u,sched:sched_*" to attrs to open. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"

#include <linux/perf_event.h>

enum { EVENTS_MAX = 8192, DWARF_STACK_DEFAULT = 8192 };
/* Stack bytes that are unwound at once cost no room in the file, so more are copied. */
enum { AUTO_STACK_DEFAULT = 16384, STACK_COPY_MAX = 65528 };

enum call_graph_mode {
    CALL_GRAPH_UNSET,
    CALL_GRAPH_NONE,
    CALL_GRAPH_FP,
    CALL_GRAPH_DWARF,
    CALL_GRAPH_LBR,
    CALL_GRAPH_AUTO, /* It is sampled as for DWARF, and stored as call chains. */
};

struct call_graph {
    enum call_graph_mode mode;
    uint32_t stack_size; /* DWARF and AUTO copy so many bytes; 0 means the default. */
    uint16_t max_stack;  /* This counts frames; 0 means the kernel's limit. */
    bool adapts;         /* No size was given, so the recorder may change it. */
    bool is_implied;     /* -g asked for call graphs, and named no mode */
};

/* Parses "fp[,DEPTH]", "dwarf[,SIZE]", "auto[,SIZE]", "lbr" or "no". */
struct error *call_graph_parse(const char *text, struct call_graph *out);
struct error *call_graph_set_stack_size(struct call_graph *graph, const char *text);
struct error *call_graph_set_max_stack(struct call_graph *graph, const char *text);

/* Its strings belong to the list. */
struct event_spec {
    struct perf_event_attr attr;  /* Its period is 0 unless a term set a period or frequency. */
    const char *name;             /* It is as typed, from name=, or a pattern's match. */
    uint32_t leader;              /* This is the index of its group's leader, or its own. */
    const char *group_name;       /* Only the leader of a group of several has one. */
    const char *tracepoint;       /* "SYSTEM:NAME", or NULL */
    const char *filter;           /* This is a tracepoint or address filter, or NULL. */
    const char *cgroup;           /* If this is set, it counts only in this cgroup. */
    const char *pmu_cpus;         /* Its PMU serves these, such as "0,8"; NULL means all. */
    const char *unit;             /* sysfs gives this, such as "Joules". It may be NULL. */
    double scale;                 /* sysfs gives this. It is 0 if there is none. */
    struct call_graph call_graph; /* call-graph=, stack-size= and max-stack= set this. */
    uint64_t mode_filter;         /* Its PMU needs these bits of config2 to exclude a mode. */
    uint32_t small_stack_size;    /* If set, a second counter copies only so many bytes of stack. */
    bool has_program_counter; /* Another counter is kept for BPF programs; see enum counter_role. */
    uint32_t slow_frequency;  /* If set, another counter samples so many times a second. */
    uint64_t max_events;      /* nr= sets this for `trace`; 0 means no limit. */
    bool is_default;          /* It is cycles, and becomes cpu-clock where there is no PMU. */
    bool modes_given;         /* u, k or h was typed, so it never falls back to user-only. */
    bool guests_given;        /* G or H was typed. */
    bool most_precise;        /* P */
    bool samples_group;       /* S */
    bool weak_group;          /* W was typed: a group that cannot be opened is broken up. */
    bool no_inherit;
    bool is_expendable;   /* Its samples have rings of their own, and to lose some is no loss. */
    bool is_per_core;     /* With percore, `stat -A` gives each CPU the sum over its core. */
    bool is_paused;       /* It is disabled while other events run. */
    bool switches_output; /* Each occurrence ends the recorder's file. */
    bool unsupported;     /* counters_open sets this under skip_unsupported. */
};

/* Returns whether the recorder turns its samples' stack bytes into call chains. */
static inline bool event_is_unwound(const struct event_spec *spec)
{
    const uint64_t needed = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN;
    return spec->call_graph.mode == CALL_GRAPH_AUTO && (spec->attr.sample_type & needed) == needed;
}

/* Whether its samples come by an interrupt, which may fall in any of the kernel's code. */
static inline bool event_interrupts(const struct event_spec *spec)
{
    const struct perf_event_attr *attr = &spec->attr;
    if (attr->type == PERF_TYPE_SOFTWARE)
        return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
    return attr->type != PERF_TYPE_TRACEPOINT && attr->type != PERF_TYPE_BREAKPOINT;
}

/* A zeroed one is empty. */
struct event_list {
    VEC(struct event_spec) specs;
    struct arena arena;
};

/* This says where events are defined. A zeroed one means this machine. */
struct event_sources {
    const char *sysfs;   /* This replaces "/sys". */
    const char *tracefs; /* This replaces the mounted one. */
    /*
     * Gets what follows "probe:" when that names no existing tracepoint, without any trailing
     * "/TERMS/". It appends events with event_list_add or event_list_parse; the terms are then
     * applied to them. May be NULL.
     */
    struct error *(*add_probe)(void *context, const char *definition, struct event_list *list);
    void *context;
};

/* Appends the events of a comma-separated list. `sources` may be NULL. */
struct error *event_list_parse(struct event_list *list, const char *text,
                               const struct event_sources *sources);
/* Appends an event that leads itself. `name` is copied. `*out` lasts until the next is added. */
struct error *event_list_add(struct event_list *list, const char *name,
                             const struct perf_event_attr *attr, struct event_spec **out);
/* Appends cycles, which counters_open turns into cpu-clock where there is no PMU. */
struct error *event_list_add_default(struct event_list *list);
/* Joins `filter` to the event's own with "&&". */
struct error *event_list_add_filter(struct event_list *list, size_t index, const char *filter);
void event_list_cleanup(struct event_list *list);
