/* The perf samples of heap-allocated, which the recorder builds from the library's messages. */
#pragma once

#include "analysis/heap/heap_events.h"
#include "preload/protocol.h"

/* Turns the attr of an event that was opened as a dummy into the one of these samples. */
void heap_sample_describe(struct perf_event_attr *attr);
/* Adds the fields that they have only until they are trimmed. A runtime's frames are raw data. */
void heap_sample_describe_unwinding(struct perf_event_attr *attr);

struct heap_sample {
    int32_t pid, tid;
    uint64_t time;
    uint64_t bytes, size; /* The first is what it stands for, and the second the block's own. */
    uint64_t registers[HEAP_REGISTERS];
    /* Their sizes are multiples of 8, within the protocol's limits. */
    struct bytes walk, stack;
};

/* Appends the sample as the kernel would have written it, ready to be unwound. */
struct error *heap_sample_encode(const struct event *event, const struct heap_sample *sample,
                                 byte_vec *records);

/* Appends a hit that has been unwound, so that its stack starts in the function that allocates. */
struct error *heap_sample_trim(const struct hit *hit, byte_vec *records);
