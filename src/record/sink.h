/* Where the recorder's records go: to the output, and to whatever adds to it on the way. */
#pragma once

#include "perfdata/record.h"
#include "record/recorder.h"

struct sink;

/* All three are borrowed. `header` is changed to describe what is written. */
struct error *sink_open(const struct recorder_options *options,
                        const struct recorder_output *output, struct recording_header *header,
                        struct sink **out);
/* Shows a side-band record to the collector of evidence. It must be added too. */
void sink_observe(struct sink *sink, const struct perf_event_header *record);
struct error *sink_add(struct sink *sink, struct bytes records);
struct error *sink_end_round(struct sink *sink);
struct error *sink_flush(struct sink *sink);
/* Whether it has names that only further rounds will bring out, even if those are empty. */
bool sink_needs_rounds(const struct sink *sink);
/* Adds the evidence and completes the output. After a failure it completes what it can. */
struct error *sink_finish(struct sink *sink);
uint64_t sink_size(const struct sink *sink);
void sink_free(struct sink *sink);
DEFINE_CLEANUP(sink, sink_free)
