/* The TRACING_DATA section: the format files of a recording's tracepoints. */
#pragma once

#include "base/output.h"
#include "perfdata/header.h"

struct tracepoint_format {
    const char *system;
    struct bytes text; /* events/SYSTEM/NAME/format in tracefs */
};

/* Points into the section. */
struct tracing_data {
    bool big_endian;
    uint8_t long_size;
    uint32_t page_size;
    struct bytes header_page, header_event; /* the files of those names in tracefs */
    VEC(struct tracepoint_format) formats;
    struct bytes printk_formats;
};

struct error *tracing_data_parse(struct bytes section, struct tracing_data *out);
/* Appends the section, in this machine's byte order. Sizes that are 0 are this machine's too. */
struct error *tracing_data_encode(const struct tracing_data *data, struct output *out);

static inline void tracing_data_cleanup(struct tracing_data *data)
{
    vec_cleanup(&data->formats);
}

enum { TRACEPOINT_NAME_SIZE = 256 };

/* Finds its "system:name" and its id, which is an event's config. */
bool tracepoint_format_identify(const struct tracepoint_format *format,
                                char name[TRACEPOINT_NAME_SIZE], uint64_t *id);

/*
 * perf refuses tracepoints without sound formats. This makes a section from what is sound in the
 * header's, and gives each other tracepoint a stand-in with only the fields that all share. It
 * appends nothing if `header` has no tracepoints.
 */
struct error *tracing_data_mend(const struct recording_header *header, struct output *out,
                                bool *has_stand_ins);
