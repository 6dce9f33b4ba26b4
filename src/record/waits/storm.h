/*
 * Bounds the cost of --off-cpu. In a storm of context switches the kernel samples only some of
 * their stacks, and CPU time less often, since it must set a fast timer again at every switch.
 */
#pragma once

#include "events/counters.h"
#include "events/sampling.h"

/* Gives the default event its slow frequency, unless the user chose a rate. */
void storm_plan(struct event_list *events, const struct sampling *sampling);

/* Zeroed is the state at the start. */
struct storm {
    uint64_t time, switches;
    double rate; /* So many switches a second are allowed. */
    double debt; /* These are the switches beyond that rate. */
};

/* Takes the count of switches so far, and tells the counters when a storm begins or ends. */
struct error *storm_follow(struct storm *storm, struct counters *counters, uint64_t switches,
                           uint64_t time);
