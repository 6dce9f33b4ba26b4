/* The few fields of a sample that a flat profile needs, read for many samples at a time. */
#pragma once

#include "perfdata/sample.h"

struct outline {
    const struct event *event;
    uint64_t ip, time, period;
    int32_t pid, tid;
    uint8_t cpumode;
};

/* Whether every event has those fields, and none that would have to be decoded to be checked. */
bool recording_has_outlines(const struct recording *recording);

/*
 * Takes records from the front until it has `limit` samples. A malformed sample is taken too, and
 * ends the call with the error of sample_decode; `*count` then still holds. Thread-safe.
 */
struct error *outlines_take(const struct recording *recording, struct bytes *records,
                            struct outline *out, size_t limit, size_t *count);
