/*
 * The events of `record --heap`. Only heap-allocated has samples in the file. Each stands for its
 * period in bytes, and its weight is the block's own size. The samples of heap-live and heap-peak
 * are those same ones, as far as they were still allocated at one moment.
 */
#pragma once

#include "machine/data/heap_history.h"
#include "session/filter.h"

/* A recording has these three together, and in this order. */
enum heap_event { HEAP_ALLOCATED, HEAP_LIVE, HEAP_PEAK, HEAP_EVENTS, HEAP_NONE = HEAP_EVENTS };

const char *heap_event_name(enum heap_event kind);
/* Returns HEAP_NONE for any other event. */
enum heap_event heap_event_of(const struct event *event);

static inline bool event_counts_bytes(const struct event *event)
{
    return heap_event_of(event) != HEAP_NONE;
}

/* What a report on some stretch of time needs in order to derive those samples. */
struct heap_view {
    const struct heap_history *history;
    const struct event *events[HEAP_EVENTS]; /* They are NULL if the recording has none. */
    const struct filter *filter;
    uint64_t moments[HEAP_EVENTS]; /* These are the end of the chosen time, and that of the peak. */
};

/* It borrows from the session, which must have read all its side-band records. */
struct heap_view heap_view_of(const struct session *session, const struct filter *filter);

/* Takes a hit of any of the three events, and the estimated number of blocks that it stands for. */
typedef struct error *heap_hit_visitor(void *context, const struct hit *hit, uint64_t blocks);

/*
 * Visits what a hit of heap-allocated counts for, with the filter's times already applied. The hit
 * needs HIT_PAYLOAD. This is thread-safe.
 */
struct error *heap_view_expand(const struct heap_view *view, const struct hit *hit,
                               heap_hit_visitor *visit, void *context);

typedef unsigned __int128 heap_variance;

/* Returns what a hit adds to the variance of its event's total. It is 0 for a sure sample. */
static inline heap_variance heap_variance_of(const struct sample *sample)
{
    return (heap_variance)sample->period * (sample->period - MIN(sample->weight, sample->period));
}

/* Returns a bound on the standard error of `bytes` out of a total that has `variance`. */
uint64_t heap_error_of_part(const struct heap_history *history, uint64_t bytes, uint64_t total,
                            heap_variance variance);

/* Returns by how much the change moves the total of live bytes, modulo 2^64. */
static inline uint64_t heap_change_delta(const struct heap_change *change)
{
    return change->kind == EXTENSION_HEAP_ALLOCATED ? change->bytes : -change->bytes;
}
