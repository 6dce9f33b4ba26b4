/*
 * Side-band records that locus adds to perf.data. Each lies inside a HEADER_EVENT_TYPE record,
 * which perf skips in files and in pipes. docs/file-format.md gives their payloads.
 */
#pragma once

#include "base/output.h"
#include "base/vec.h"

#include <linux/perf_event.h>

/* The values are stored in recordings. A reader skips a kind that it does not know. */
enum extension_kind {
    EXTENSION_NONE,
    EXTENSION_RUNTIME_FUNCTION,
    EXTENSION_RUNTIME_NOTICE,
    EXTENSION_FIRST_OF_HEAP = 16,
    EXTENSION_FIRST_OF_WAITS = 32,
    EXTENSION_FIRST_OF_SEGMENTS = 48,
};

enum { EXTENSION_PAYLOAD_MAX = 65000 };

struct extension_record {
    uint32_t kind;
    uint64_t time; /* With 0, it holds for the whole recording and sorts first. */
    struct bytes payload;
};

/* Returns a record of kind EXTENSION_NONE if `record` is no extension, or is cut short. */
struct extension_record extension_decode(const struct perf_event_header *record);
/* Appends the record to `records`. A payload over EXTENSION_PAYLOAD_MAX is an ERROR_LIMIT. */
struct error *extension_encode(const struct extension_record *extension, byte_vec *records);
/* The same, for a payload that was built in memory. It empties `payload`. */
struct error *extension_encode_output(uint32_t kind, uint64_t time, struct output *payload,
                                      byte_vec *records);
