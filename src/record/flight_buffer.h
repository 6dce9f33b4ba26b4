/* The newest records of a recording, in bounded memory. */
#pragma once

#include "perfdata/recording.h"

struct flight_chunk {
    byte_vec records;
    uint64_t time; /* It holds the records up to this time that no earlier chunk holds. */
};

/* Set the two limits, and leave the rest zero. */
struct flight_buffer {
    uint64_t duration; /* This is in nanoseconds, or 0 to keep all that fits. */
    size_t size_limit;
    VEC(struct flight_chunk) chunks;
    size_t size;
    uint64_t start;     /* It holds every record after this time, or all of them if this is 0. */
    bool was_too_small; /* The size limit has cost it part of the duration. */
};

/* Adds the records up to `time`, and drops the oldest that are past a limit. */
struct error *flight_buffer_add(struct flight_buffer *buffer, struct bytes records, uint64_t time);
/* Moves its side-band records, and its samples of the last `duration`, to the end of `out`. */
struct error *flight_buffer_take(struct flight_buffer *buffer, const struct recording *decoder,
                                 uint64_t time, byte_vec *out);
void flight_buffer_cleanup(struct flight_buffer *buffer);
