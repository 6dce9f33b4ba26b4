#include "record/waits/wait_events.h"

#include "analysis/waits/wait_records.h"
#include "arch/registers.h"
#include "base/file.h"
#include "events/counters.h"
#include "events/system_files.h"
#include "events/trace_events.h"
#include "events/tracefs_mount.h"
#include "events/tracepoints.h"

#include <stdio.h>

/* A prime, so that it keeps step with few of a program's cycles. */
enum { SOME_PERIOD = 31 };
/* An event loop's own frame may hold 12 KiB of events. The copy stops where the stack ends. */
enum { STACK_COPY = 32768 };
enum { FORMAT_SIZE_MAX = 1 << 16 };

static const struct {
    const char *name, *tracepoint;
    uint64_t period;
    bool has_stack;
} wait_events[WAIT_EVENT_NONE] = {
    [WAIT_EVENT_SOME_SWITCHES] = {OFF_CPU_EVENT_NAME, NULL, SOME_PERIOD, true},
    [WAIT_EVENT_WAKEUPS] = {WAKEUP_EVENT_NAME, "sched_waking", 1, false},
    [WAIT_EVENT_ALL_SWITCHES] = {OFF_CPU_EVENT_NAME " (every stack)", NULL, 1, true},
    [WAIT_EVENT_SOME_WAKERS] = {WAKEUP_EVENT_NAME " (some stacks)", "sched_waking", SOME_PERIOD,
                                true},
    [WAIT_EVENT_ALL_WAKERS] = {WAKEUP_EVENT_NAME " (every stack)", "sched_waking", 1, true},
    [WAIT_EVENT_OUTER_TIDS] = {WAKEUP_EVENT_NAME " (thread ids)", "sched_switch", 1, false},
};

enum wait_event wait_event_of(const struct event_spec *spec)
{
    enum wait_event event = 0;
    while (event < WAIT_EVENT_NONE && wait_events[event].name != spec->name)
        event++;
    return event;
}

static struct error *find_offset(const char *format, const char *field, uint64_t *out)
{
    char label[64];
    snprintf(label, sizeof label, " %s;\toffset:", field);
    const char *found = strstr(format, label);
    if (!found)
        return error_new(ERROR_UNSUPPORTED, "sched:sched_waking has no field %s", field);
    *out = strtoull(found + strlen(label), NULL, 10);
    return NULL;
}

struct error *waking_format_read(struct waking_format *out)
{
    AUTO(tracefs_mount) struct tracefs_mount mount = {0};
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) byte_vec text = {0};
    TRY(tracefs_mount_find(&mount));
    const char *path = arena_printf(&arena, "%s/events/sched/sched_waking/format", mount.path);
    TRY_ALLOC(path);
    TRY(file_read(path, FORMAT_SIZE_MAX, &text));
    TRY(find_offset((const char *)text.items, "common_flags", &out->flags));
    TRY(find_offset((const char *)text.items, "common_pid", &out->current_tid));
    return find_offset((const char *)text.items, "pid", &out->woken_tid);
}

static struct error *add_event(struct event_list *events, enum wait_event event, uint32_t type,
                               uint64_t config, const struct call_graph *chosen)
{
    struct perf_event_attr attr = {
        .type = type, .config = config, .sample_period = wait_events[event].period};
    struct event_spec *spec = NULL;
    TRY(event_list_add(events, wait_events[event].name, &attr, &spec));
    spec->name = wait_events[event].name;
    /* A storm may fill a ring before it is noticed, and must not crowd out the switch records. */
    spec->is_expendable = wait_events[event].has_stack && wait_events[event].period == 1;
    spec->modes_given = true; /* These happen in the kernel, so user-only would see none. */
    /* Threads block in the C library, where frame pointers skip the function that called it. */
    bool unwinds =
        registers_for_unwinding(arch_of_host()) &&
        (chosen->is_implied || (chosen->mode != CALL_GRAPH_FP && chosen->mode != CALL_GRAPH_LBR));
    spec->call_graph.mode = !wait_events[event].has_stack ? CALL_GRAPH_NONE
                            : unwinds                     ? CALL_GRAPH_AUTO
                                                          : CALL_GRAPH_FP;
    spec->call_graph.stack_size = chosen->stack_size ?: STACK_COPY;
    return NULL;
}

static struct error *find_tracepoints(uint64_t ids[WAIT_EVENT_NONE])
{
    AUTO(tracefs_mount) struct tracefs_mount mount = {0};
    TRY(tracefs_mount_find(&mount));
    for (enum wait_event event = 0; event < WAIT_EVENT_NONE; event++)
        if (wait_events[event].tracepoint)
            TRY(tracepoint_id(mount.path, "sched", wait_events[event].tracepoint, &ids[event]));
    return NULL;
}

/* Only CAP_PERFMON lets a counter ask for namespaces, so that is a test of it. */
static long paranoia(void)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .namespaces = true};
    return counter_is_supported(&attr) ? -1 : kernel_setting("perf_event_paranoid", 2);
}

struct error *wait_events_add(struct event_list *events, const struct call_graph *chosen,
                              const struct notes *notes)
{
    long level = paranoia();
    if (level > 1) {
        note(notes, NOTE_INFO,
             "this user may not sample context switches, so short waits have no stacks, and no "
             "wait has its waker.\nFor those, run as root or with CAP_PERFMON.");
        TRY(add_event(events, WAIT_EVENT_SOME_SWITCHES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY,
                      chosen));
        VEC_LAST(&events->specs).attr.exclude_kernel = true;
        VEC_LAST(&events->specs).attr.exclude_hv = true;
        return NULL;
    }
    uint64_t ids[WAIT_EVENT_NONE] = {0};
    struct error *refusal = level < 0
                                ? find_tracepoints(ids)
                                : error_new(ERROR_PERMISSION, "that needs root or CAP_PERFMON");
    bool has_wakers = !refusal;
    if (refusal)
        note(notes, NOTE_INFO, "wakers are not recorded: %s", refusal->message);
    TRY(error_if_fatal(refusal));
    enum wait_event end = pid_namespace_is_first() ? WAIT_EVENT_OUTER_TIDS : WAIT_EVENT_NONE;
    for (enum wait_event event = 0; event < end; event++) {
        if (!wait_events[event].tracepoint)
            TRY(add_event(events, event, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES,
                          chosen));
        else if (has_wakers)
            TRY(add_event(events, event, PERF_TYPE_TRACEPOINT, ids[event], chosen));
    }
    return NULL;
}

void wait_events_configure(struct event_list *events)
{
    /* Asked for its period, such an event would sample every occurrence. */
    const uint64_t needed = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                            PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
    const uint64_t of_stacks =
        PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    VEC_EACH (spec, &events->specs) {
        enum wait_event event = wait_event_of(spec);
        struct perf_event_attr *attr = &spec->attr;
        attr->context_switch = event == WAIT_EVENT_SOME_SWITCHES;
        if (event == WAIT_EVENT_NONE)
            continue;
        bool has_stack = wait_events[event].has_stack;
        attr->sample_type = needed | (has_stack ? attr->sample_type & of_stacks : 0) |
                            (wait_events[event].tracepoint ? PERF_SAMPLE_RAW : 0);
        attr->branch_sample_type = attr->sample_regs_intr = 0;
        attr->inherit_stat = false;
        /* The registers hold the address of a futex. */
        attr->sample_regs_user = has_stack ? registers_for_unwinding(arch_of_host()) : 0;
        attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0;
    }
    /* Locks are named by the mappings of data. */
    events->specs.items[0].attr.mmap_data = true;
}
