/* The parts of a collector, for the collector*.c files alone. */
#pragma once

#include "analysis/heap/heap_events.h"
#include "analysis/profile/collector.h"
#include "analysis/profile/index.h"
#include "analysis/profile/name_pattern.h"
#include "analysis/profile/worker_counts.h"
#include "analysis/waits/parallelism.h"

/* The words of a worker's context. A value for each sample key follows them. */
enum { WORD_COMM, WORD_EVENT_CPU, WORD_PID_TID, WORD_TIME, FIXED_WORDS };

enum { CACHE_LINE_PAIR = 2 * CACHE_LINE };

struct worker_state {
    _Alignas(CACHE_LINE_PAIR) uint64_t last_words[FIXED_WORDS];
    uint32_t last_context;
    bool has_unwound; /* It has met a stack that was unwound to its end. */
    struct tuples contexts;
    heap_variance heap_variances[HEAP_EVENTS];
    VEC(struct tally) refused; /* For each event, it sums what the filter refused. */
    struct worker_counts counts;
};

struct collector {
    struct profile_options options;
    struct profile *profile;
    struct session *session;
    struct filter *filter;
    struct parallelism *parallelism; /* It is NULL unless the options need it. */
    struct heap_view heap;
    struct worker_state *workers;
    struct name_pattern *parent, *ignored_callees;
    byte_vec chosen_events; /* It is empty if all count. */
    bool caches_callers;
    bool is_plain; /* A sample's context and site are all that tells its entry apart. */
    unsigned worker_count;
    unsigned merging; /* It is the index of the worker that is being merged. */
    uint32_t recording;
    void *key_states[SAMPLE_KEYS_MAX];
    struct table labels[SAMPLE_KEYS_MAX]; /* They lead from a key's value to its text. */
    u32_vec events;                       /* It holds the profile's index of each event. */
    struct site_map sites;
    uint64_t lost_so_far;
};

/* Frees what a worker has counted, and makes it ready for more. */
void worker_state_reset(struct worker_state *worker, const struct profile_options *options);
/* Gives each new event of the recording its id in the profile. */
struct error *collector_merge_events(struct collector *collector);
