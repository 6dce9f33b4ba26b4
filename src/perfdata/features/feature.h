/* What the readers and the writers of feature sections share. */
#pragma once

#include "base/cursor.h"
#include "base/output.h"
#include "perfdata/header.h"

/* Reads a string behind its padded length, or "" with `overrun` set. */
static inline const char *feature_string(struct cursor *in)
{
    struct cursor field = cursor_slice(in, cursor_u32(in));
    if (!cursor_left(&field))
        return "";
    const char *string = cursor_string(&field);
    in->overrun |= field.overrun;
    return string;
}

/* This is one entry of EVENT_DESC. */
struct described_event {
    struct cursor attr, ids;
    const char *name;
};

static inline struct described_event described_event_take(struct cursor *in, uint32_t attr_size)
{
    struct described_event event = {.attr = cursor_slice(in, attr_size)};
    uint64_t id_count = cursor_u32(in);
    event.name = feature_string(in);
    event.ids = cursor_slice(in, id_count * sizeof(uint64_t));
    return event;
}

/* Returns the error that says that a section is damaged. */
RETURNS_ERROR struct error *feature_damaged(uint32_t id);

/* Returns false for contents that no writer would have made. */
bool feature_has_its_shape(uint32_t id, struct cursor in);

/* This is what a writer knows beyond the header. */
struct feature_source {
    const struct recording_header *header;
    uint32_t attr_size;
    uint32_t compression_level, compression_ratio;
    uint32_t expanded_size; /* the most that one compressed record holds */
};

/* Appends a feature's contents. Returns false, with nothing appended, if the recording lacks it. */
bool feature_encode(const struct feature_source *source, uint32_t id, struct output *out);
/* Appends a string as feature_string reads it. Returns false, with nothing appended, for NULL. */
bool feature_put_string(struct output *out, const char *string);
void attr_encode(const struct perf_event_attr *attr, uint32_t size, struct output *out);
/* `type` is the record type that the entry starts with. */
void build_id_encode(const struct recorded_build_id *entry, uint32_t type, struct output *out);

static inline void output_u32(struct output *out, uint32_t value)
{
    output_bytes(out, &value, sizeof value);
}

static inline void output_u64(struct output *out, uint64_t value)
{
    output_bytes(out, &value, sizeof value);
}

/* Appends `size` bytes, and zeros up to `padded_size`. */
static inline void output_padded(struct output *out, const void *data, size_t size,
                                 size_t padded_size)
{
    output_bytes(out, data, size);
    output_repeat(out, 0, padded_size - size);
}
