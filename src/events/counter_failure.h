/* What to do when perf_event_open fails: ask for less, or say why it cannot work. */
#pragma once

#include "events/counters.h"

struct counter_failure {
    int errno_value;
    struct event_spec *spec;
    const struct target *target;
    pid_t tid;
    bool sampling, is_group_member;
};

/* This records what has been given up so far. A zeroed one has given up nothing. */
struct fallbacks {
    bool to_user_only, to_cpu_clock;
};

/* Changes the event to ask for less, if that may help, and sets `*retry` if it did. */
struct error *counter_fall_back(const struct counter_failure *failure, struct event_list *events,
                                struct fallbacks *fallbacks, bool *retry);
void fallbacks_report(const struct fallbacks *fallbacks, const struct notes *notes);

/* Returns whether the errno says that this machine lacks the event. */
bool counter_is_missing(int errno_value);
RETURNS_ERROR struct error *counter_failure_explain(const struct counter_failure *failure);
