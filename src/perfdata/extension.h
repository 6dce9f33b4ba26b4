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
    /* These describe how one file is stored, and are never copied to another. */
    EXTENSION_SEGMENT = 48,
    EXTENSION_PIPE_CHECKSUM,
};

enum { EXTENSION_PAYLOAD_MAX = 65000 };

struct extension_record {
    uint32_t kind;
    uint64_t time; /* With 0, it holds for the whole recording and sorts first. */
    struct bytes payload;
};

/* This is how a record starts. Its payload follows, padded with zeros to `header.size`. */
struct extension_header {
    struct perf_event_header header;
    char magic[8];
    uint32_t kind, size;
    uint64_t time;
};

struct extension_header extension_header_of(uint32_t kind, uint64_t time, size_t payload_size);
/* Returns whether a copy of the recording should keep `record`, which may be of any type. */
bool extension_is_portable(const struct perf_event_header *record);
/* Returns a record of kind EXTENSION_NONE if `record` is no extension, or is cut short. */
struct extension_record extension_decode(const struct perf_event_header *record);
/* Appends the record to `records`. A payload over EXTENSION_PAYLOAD_MAX is an ERROR_LIMIT. */
struct error *extension_encode(const struct extension_record *extension, byte_vec *records);
/* The same, for a payload that was built in memory. It empties `payload`. */
struct error *extension_encode_output(uint32_t kind, uint64_t time, struct output *payload,
                                      byte_vec *records);
