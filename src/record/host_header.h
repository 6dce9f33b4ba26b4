/* The header of a recording that is being made on this machine. */
#pragma once

#include "base/output.h"
#include "events/counters.h"
#include "perfdata/header.h"
#include "record/recorder.h"

/* Zeroed is empty. */
struct host_header {
    struct recording_header header;
    struct arena arena;
    struct output tracing_data, cpu_topology, numa_topology;
};

/* The tracker's ids go to the first event, whose side-band records it writes. */
struct error *host_header_build(struct host_header *out, const struct recorder_options *options,
                                const struct counters *counters);
void host_header_cleanup(struct host_header *host);

/*
 * Returns the time between a CPU's samples if that is long, and otherwise 0. Such a recording is
 * meant to cost next to nothing, and waking up is then most of what the recorder costs.
 */
uint64_t slow_sampling_period(const struct recording_header *header);
