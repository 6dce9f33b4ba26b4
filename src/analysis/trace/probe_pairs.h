/* Pairs the probes NAME and NAME__return, thread by thread, into the durations of calls. */
#pragma once

#include "base/measure.h"
#include "session/session.h"

#define NO_DURATION UINT64_MAX

struct probe_pair {
    const struct event *entry;
    struct measure durations;
};

/* Zeroed is empty. */
struct probe_pairs {
    VEC(struct probe_pair) all;
    VEC(struct pair_member) members; /* by the event's index */
    struct table open_calls;         /* by thread and pair */
};

struct error *probe_pairs_find(struct probe_pairs *pairs, const struct recording_header *header);
bool probe_pairs_has(const struct probe_pairs *pairs, const struct event *event);
/* Takes any sample, in order of time. `*duration` is NO_DURATION unless it ends a call. */
struct error *probe_pairs_add(struct probe_pairs *pairs, const struct sample *sample,
                              uint64_t *duration);
/* After a loss of records, this keeps a return from being paired with another call's entry. */
void probe_pairs_drop_entries(struct probe_pairs *pairs);
void probe_pairs_cleanup(struct probe_pairs *pairs);
