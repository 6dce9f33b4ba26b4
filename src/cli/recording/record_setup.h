/* What record, stat, trace and top make of their options before anything is opened. */
#pragma once

#include "cli/commands/record.h"
#include "probe/temporary_probes.h"

/* The events, and the probes that were added for them. Zeroed is empty. */
struct chosen_events {
    struct event_list list;
    struct event_sources sources;
    struct temporary_probes probes;
};

struct error *chosen_events_parse(struct chosen_events *events, const event_requests *requests,
                                  const struct notes *notes);
/* Deletes the probes, so close their counters first. */
void chosen_events_cleanup(struct chosen_events *events);

/* Where a probe's debug file is looked for. */
void probe_search_complete(struct search_paths *search, const struct notes *notes);

/* Prepares the command in `invocation->argv`, if there is one, and opens the target around it. */
struct error *subject_open(struct target *target, const struct target_options *options,
                           const struct invocation *invocation, bool stdout_to_stderr);
/* Frees the command too. A zeroed target is safe. */
void subject_cleanup(struct target *target);

/* Has the calling thread, which drains the rings, run soon after it wakes. 0 is no real-time
 * priority. */
struct error *recorder_thread_prioritise(uint64_t realtime_priority);
