/* The kernel's events that waits are made from. They need no BPF. */
#pragma once

#include "events/sampling.h"

/* The first two become the recording's events, and the others are hidden in them. */
enum wait_event {
    WAIT_EVENT_SOME_SWITCHES, /* It also brings the switch records, which need no privilege. */
    WAIT_EVENT_WAKEUPS,
    WAIT_EVENT_ALL_SWITCHES,
    WAIT_EVENT_SOME_WAKERS,
    WAIT_EVENT_ALL_WAKERS,
    WAIT_EVENT_OUTER_TIDS, /* In a pid namespace, it tells the tids that wake-ups use. */
    WAIT_EVENT_NONE,
};

/* Appends those that this user may have, and says what will be missing. */
struct error *wait_events_add(struct event_list *events, const struct call_graph *chosen,
                              const struct notes *notes);
/* Call it after sampling_configure. */
void wait_events_configure(struct event_list *events);
enum wait_event wait_event_of(const struct event_spec *spec);

/* These are offsets in the payload of sched_waking. */
struct waking_format {
    uint64_t flags, current_tid, woken_tid;
};

struct error *waking_format_read(struct waking_format *out);
