/*
 * How many threads were running at each moment. A sample's latency is its period divided by that
 * number, so that latencies add up to the elapsed time in which anything ran.
 */
#pragma once

#include "analysis/profile/sample_key.h"
#include "session/filter.h"

struct parallelism;

/*
 * Refuses a recording without context-switch records. `levels` is the list of --parallelism, or
 * NULL for all. The sums of latency cover the times and CPUs that `filter` takes.
 */
struct error *parallelism_new(struct session *session, const struct filter *filter,
                              const char *levels, struct parallelism **out);
void parallelism_free(struct parallelism *parallelism);
DEFINE_CLEANUP(parallelism, parallelism_free)

/* Tells whether the level at `time` is among those that were chosen. Thread-safe. */
bool parallelism_takes(const struct parallelism *parallelism, uint64_t time);
/* Returns the sum of the latencies of one of the recording's events. */
uint64_t parallelism_total_latency(const struct parallelism *parallelism, uint32_t event);

/* Its state is a `struct parallelism`, which its user supplies. Its texts are decimal numbers. */
extern const struct sample_key parallelism_key;
const struct sample_key *parallelism_key_find(const char *name);

/* Tells whether the recording was made with `record --latency`. */
bool header_asks_for_latency(const struct recording_header *header);
