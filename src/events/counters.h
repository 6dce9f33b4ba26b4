/*
 * Opens a list of events on a target. Where a limit of the kernel can be met by asking for less,
 * it does so and says so; otherwise the error gives what is needed, what is allowed and the fix.
 */
#pragma once

#include "base/notes.h"
#include "events/event_list.h"
#include "events/target.h"

/*
 * When sampling, a hidden dummy event takes over the first event's side-band records, so that
 * they flow while sampling is off and can have a buffer that no flood of samples fills.
 */
#define COUNTER_TRACKER UINT32_MAX

/*
 * Some of a counter's settings cannot be changed once it is inherited. So an event may have several
 * counters on a thread and CPU, of which one runs at a time.
 */
enum counter_role {
    COUNTER_USUAL,
    COUNTER_SMALL_COPY,   /* It copies less of the stack. */
    COUNTER_WITH_PROGRAM, /* It is the one that BPF programs are attached to. */
    COUNTER_SLOW,         /* It samples less often, and runs in a storm of context switches. */
};

/* The roles that are wanted. An event takes the first of them that it has a counter for. */
struct counter_choice {
    bool small_copy, with_program;
};

static inline bool event_has_role(const struct event_spec *spec, enum counter_role role)
{
    if (role == COUNTER_SLOW)
        return spec->slow_frequency;
    return role == COUNTER_SMALL_COPY ? spec->small_stack_size
                                      : role == COUNTER_WITH_PROGRAM && spec->has_program_counter;
}

/* Returns how many counters an event has beside its usual one. */
static inline size_t event_count_alternates(const struct event_spec *spec)
{
    return (size_t)event_has_role(spec, COUNTER_SMALL_COPY) +
           event_has_role(spec, COUNTER_WITH_PROGRAM) + event_has_role(spec, COUNTER_SLOW);
}

/* A counter is one descriptor. */
struct counter {
    int fd;
    uint32_t event; /* This is an index in the list, or COUNTER_TRACKER. */
    int32_t cpu;    /* It is -1 for any CPU. */
    pid_t tid;      /* It is -1 for all threads. */
    uint64_t id;
    enum counter_role role;
};

/* Returns the event under which a recording lists the counter. */
static inline uint32_t counter_listed_event(const struct counter *counter)
{
    return counter->event == COUNTER_TRACKER ? 0 : counter->event;
}

struct counters_options {
    bool sampling;         /* They will fill ring buffers, and not be read. */
    bool skip_unsupported; /* What this machine lacks is only marked `unsupported`. */
    bool start_by_hand;    /* They do not start at the command's exec. */
    const struct notes *notes;
};

/* Zeroed is empty. */
struct counters {
    VEC(struct counter) open;
    struct event_list *events;
    bool start_at_exec, track_at_exec;
    bool has_tracker; /* This is false where descriptors are short. */
    bool is_enabled;
    bool in_storm; /* Slow counters run in place of the others, and expendable events do not. */
    struct counter_choice choice;
    bool is_attached; /* The threads were running already. */
    bool may_overlap; /* A thread born while attaching may have two for one event. */
};

/*
 * Sets each attr's inherit, disabled, enable_on_exec and size, and for counting its read_format.
 * A fallback changes the event's attr and name in `events`, which is borrowed. An error for lack of
 * descriptors has EMFILE.
 */
struct error *counters_open(struct counters *counters, struct event_list *events,
                            const struct target *target, const struct counters_options *options);
/* Applies the events' filters, and enables all that does not wait for the command's exec. */
struct error *counters_start(struct counters *counters);
/* Applies only the filters, for counters that start later with counters_set_enabled. */
struct error *counters_apply_filters(struct counters *counters);
/* Enables the side-band records alone, unless they wait for the command's exec. */
struct error *counters_start_tracking(struct counters *counters);
/* Pauses or resumes all events. */
struct error *counters_set_enabled(struct counters *counters, bool enabled);
struct error *counters_choose(struct counters *counters, struct counter_choice choice);
struct error *counters_set_storm(struct counters *counters, bool in_storm);
/* Pauses or resumes the groups with an event called `name`. Finding none is ERROR_NOT_FOUND. */
struct error *counters_set_event_enabled(struct counters *counters, const char *name, bool enabled);
void counters_cleanup(struct counters *counters);

struct counter_value {
    uint64_t count, time_enabled, time_running;
};

/*
 * Reads a counter that was not opened for sampling. The count includes the children that inherited
 * it. A pinned counter that could not be scheduled reads as empty, which leaves `*value` as it was.
 */
struct error *counter_read(const struct counter *counter, struct counter_value *value);

/* Returns whether this machine has the event, found by opening it on the calling thread. */
bool counter_is_supported(const struct perf_event_attr *attr);
