/* What the page shows of a recording with context switches. */
#pragma once

#include "analysis/waits/critical_path.h"
#include "analysis/waits/stalls.h"
#include "session/filter.h"

/* A zeroed one is empty. */
struct thread_lanes {
    struct thread_states states;
    struct span span;          /* The threads were seen then, whatever the filter's times. */
    struct wait_totals totals; /* Its threads are the lanes. */
    struct critical_path path;
    stall_vec stalls;
};

/* Gives no lanes if there are no context switches, or with a note if they cannot be shown. */
struct error *thread_lanes_read(struct session *session, const struct filter_spec *filter,
                                const struct notes *notes, struct thread_lanes *lanes);
void thread_lanes_cleanup(struct thread_lanes *lanes);
