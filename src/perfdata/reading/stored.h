/* Records as they are stored: finding their bounds, and bringing them into the form of a block. */
#pragma once

#include "perfdata/reading/reader.h"

enum { BLOCK_SIZE = 256 << 10, HEADER_SIZE = sizeof(struct perf_event_header) };

enum next { NEXT_WHOLE, NEXT_PARTIAL, NEXT_GARBAGE };

/* Returns a cursor over bytes of the recording, in its byte order. */
struct cursor stored_cursor(const struct recording *recording, const byte_vec *bytes);
/* Reads the next record's header, in host order. */
enum next stored_peek(struct cursor in, struct perf_event_header *header);
/* Steps over a record that is whole, and returns its body. */
struct cursor stored_take_body(struct cursor *in, const struct perf_event_header *header);

bool stored_is_compressed(uint32_t type);
/* Some records are followed by bytes that their size does not count. */
bool stored_has_payload(const struct perf_event_header *header);
uint64_t stored_payload_size(const struct perf_event_header *header, struct cursor body);

/* `data` is aligned to 8 bytes, and in host order. */
struct plain_run stored_plain_run(const uint8_t *data, size_t size);
/* Does the same, and also lists the runs of samples among them. */
struct error *stored_survey(const struct recording *recording, struct bytes bytes,
                            sample_run_vec *sample_runs, struct plain_run *out);
/* Brings stored records into the form of a block, and drops what follows the last whole one. */
struct error *stored_normalize(const struct recording *recording, byte_vec *records);
/* Leaves the plain records in `buffer`, and moves the bytes after them to `rest`. */
struct error *stored_split(const struct recording *recording, byte_vec *buffer, byte_vec *rest,
                           struct plain_run *run);
/* Appends a record that is not plain, aligned and in host order. */
struct error *stored_append(const struct catalog *catalog, byte_vec *records,
                            const struct perf_event_header *header, struct cursor body);

static inline void bytes_remove_front(byte_vec *bytes, size_t size)
{
    if (size)
        memmove(bytes->items, bytes->items + size, bytes->count - size);
    bytes->count -= size;
}

struct segment;

/* Reads the next segment's header, and notes damage if one is missing. */
struct error *segment_find(struct recording *recording, struct segment *segment, bool *found);
/* Makes an empty block from the segment that was found, and sets `run` from its records. */
struct error *segment_read(struct recording *recording, const struct segment *segment,
                           struct block *block, struct plain_run *run);
/* Sets the block's records from the segment at its place. It is thread-safe. */
struct error *segment_reread(const struct recording *recording, struct block *block);
