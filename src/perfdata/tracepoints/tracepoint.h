/* The payloads of tracepoint samples, decoded by libtraceevent with the recording's formats. */
#pragma once

#include "base/output.h"
#include "perfdata/sample.h"

struct tep_event;
struct tracepoints;

/* Returns the kernel function at `address` and its start, for %pS; NULL if there is none. */
typedef const char *tracepoint_namer(void *context, uint64_t address, uint64_t *start);

/* `header` is borrowed, and may still grow. It need not have any tracepoints. */
struct error *tracepoints_new(const struct recording_header *header, struct tracepoints **out);
void tracepoints_free(struct tracepoints *tracepoints);
DEFINE_CLEANUP(tracepoints, tracepoints_free)

/*
 * Appends the payload as perf script shows it, such as "prev_comm=sh prev_pid=7 ...", with control
 * characters escaped; nothing if the sample is not a tracepoint's. `namer` may be NULL.
 * Thread-safe: libtraceevent is not, so callers take turns.
 */
struct error *tracepoints_text(struct tracepoints *tracepoints, const struct sample *sample,
                               tracepoint_namer *namer, void *context, struct output *out);

/*
 * Gives the parsed format of an event, or NULL. Use it only while no other thread uses
 * `tracepoints`.
 */
struct error *tracepoints_format(struct tracepoints *tracepoints, const struct event *event,
                                 struct tep_event **out);
