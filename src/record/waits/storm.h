/* Bounds the cost of stacks: in a storm of context switches, the kernel samples only some. */
#pragma once

#include "events/counters.h"

/* Zeroed is the state in which every switch is sampled. */
struct storm {
    bool is_on;
    uint64_t time;
    double debt; /* These are the switches beyond the rate that is allowed. */
};

/* Takes the switches since the last call, and turns the costly counters off or on. */
struct error *storm_update(struct storm *storm, const struct counters *counters, uint64_t switches,
                           uint64_t time);
