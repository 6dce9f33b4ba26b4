/* Choosing the events that sample loads and stores, from what sysfs says of the PMUs. */
#pragma once

#include "base/output.h"

enum { LOAD_LATENCY_DEFAULT = 30 };

struct memory_request {
    bool loads, stores;
    bool only_user, only_kernel;
    uint64_t load_latency; /* Only loads of more cycles are sampled; 0 means the default. */
};

/*
 * Appends the events, in the syntax of -e, for Intel's PEBS or AMD's IBS. Appends nothing if the
 * machine has neither. `sysfs` is NULL for "/sys".
 */
struct error *memory_events_choose(const char *sysfs, const struct memory_request *request,
                                   struct output *events);
