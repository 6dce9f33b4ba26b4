/* The newest records of a recording, in bounded memory. */
#pragma once

#include "perfdata/recording.h"

struct flight_chunk {
    byte_vec records;
    uint64_t time; /* Later chunks have no record from before this time. */
    byte_vec late; /* These copy its side-band records from after that time. */
};

/* Set the two limits, and leave the rest zero. */
struct flight_buffer {
    uint64_t duration; /* This is in nanoseconds, or 0 to keep all that fits. */
    size_t size_limit;
    VEC(struct flight_chunk) chunks;
    size_t size;
    uint64_t start;     /* It has all that is needed after this time, or all if this is 0. */
    byte_vec late;      /* These are the side-band records after `start` that no chunk has. */
    bool was_too_small; /* The size limit has cost it part of the duration. */
};

/* Adds records that are complete up to `time`, and drops the oldest that are past a limit. */
struct error *flight_buffer_add(struct flight_buffer *buffer, struct bytes records, uint64_t time,
                                const byte_vec *late);
/* Moves its side-band records, and its samples of the last `duration`, to the end of `out`. */
struct error *flight_buffer_take(struct flight_buffer *buffer, const struct recording *decoder,
                                 uint64_t time, byte_vec *out);
void flight_buffer_cleanup(struct flight_buffer *buffer);
