/* The records that stand for a header in the pipe format. */
#pragma once

#include "perfdata/features/feature.h"

/* Appends what comes before the first record of the kernel's. */
struct error *pipe_header_encode(const struct feature_source *source, struct output *out);
/* Appends what is known only at the end: build ids and evidence. */
struct error *pipe_trailer_encode(const struct recording_header *header, struct output *out);

/* Appends a record's header. Its body of `size` bytes must follow. */
static inline void output_record_header(struct output *out, uint32_t type, size_t size)
{
    struct perf_event_header header = {type, 0, (uint16_t)(sizeof header + size)};
    output_bytes(out, &header, sizeof header);
}

/* Appends a HEADER_EVENT_TYPE record that holds `label` and then `piece`. */
void output_carrier_record(struct output *out, const void *label, size_t label_size,
                           struct bytes piece);
