/*
 * Learns from the records that carry parts of the header, as the pipe format and simpleperf have.
 */
#include "perfdata/catalog.h"
#include "perfdata/format.h"

static struct error *add_attr(struct catalog *catalog, struct cursor in)
{
    struct cursor ahead = in;
    cursor_u32(&ahead);
    uint32_t size = cursor_u32(&ahead);
    struct cursor attr = cursor_slice(&in, size ? size : PERF_ATTR_SIZE_VER0);
    if (cursor_left(&attr) < PERF_ATTR_SIZE_VER0)
        return error_new(ERROR_FORMAT, "an event's description is damaged");
    return catalog_add_event(catalog, attr, in);
}

static struct error *add_feature(struct catalog *catalog, uint64_t id, const void *data,
                                 size_t size)
{
    /* perf ends its features with an empty one whose id is the first that it does not know. */
    if (!id || id >= FEATURE_BITS || (!size && id >= FEATURE_CPU_DOMAIN_INFO))
        return NULL;
    struct bytes contents = {0};
    TRY(catalog_keep(catalog, data, size, &contents));
    return catalog_add_feature(catalog, (uint32_t)id, contents);
}

static struct error *append_piece(byte_vec *whole, const uint8_t *piece, size_t size)
{
    if (whole->count + size > LIMIT_HEADER_BYTES)
        return error_new(ERROR_LIMIT, "a section is over the limit of %d MiB",
                         LIMIT_HEADER_BYTES >> 20);
    TRY_ALLOC(VEC_APPEND(whole, piece, size));
    return NULL;
}

static struct error *add_evidence_piece(struct catalog *catalog, struct cursor in)
{
    byte_vec *whole = &catalog->evidence_pieces;
    uint64_t total_size = cursor_u64(&in);
    uint64_t offset = cursor_u64(&in);
    struct cursor piece = cursor_slice(&in, cursor_u64(&in));
    if (in.overrun || offset != whole->count)
        return error_new(ERROR_FORMAT, "the EVIDENCE section is damaged");
    TRY(append_piece(whole, piece.at, cursor_left(&piece)));
    if (whole->count != total_size)
        return NULL;
    struct error *error = add_feature(catalog, FEATURE_EVIDENCE, whole->items, whole->count);
    vec_cleanup(whole);
    *whole = (byte_vec){0};
    return error;
}

/* A piece that is out of place ends the journal there, which costs only names. */
static struct error *add_journal_piece(struct catalog *catalog, struct cursor in)
{
    byte_vec *whole = &catalog->journal;
    uint64_t offset = cursor_u64(&in);
    struct cursor piece = cursor_slice(&in, cursor_u64(&in));
    if (in.overrun || offset != whole->count || offset + cursor_left(&piece) > LIMIT_HEADER_BYTES)
        return NULL;
    TRY_ALLOC(VEC_APPEND(whole, piece.at, cursor_left(&piece)));
    catalog->header.journal = (struct bytes){whole->items, whole->count};
    return NULL;
}

static struct error *add_extension(struct catalog *catalog, struct cursor in)
{
    if (cursor_u32(&in) != EXTENSION_PIPE_CHECKSUM)
        return NULL;
    cursor_take(&in, sizeof(struct extension_header) - offsetof(struct extension_header, size));
    catalog->checked_size = cursor_u32(&in);
    catalog->checksum = cursor_u32(&in);
    return NULL;
}

static struct error *add_event_type(struct catalog *catalog, struct cursor in)
{
    const uint8_t *start = in.at;
    uint64_t config = cursor_u64(&in);
    if (!in.overrun && !memcmp(start, EVIDENCE_PIECE_MAGIC, sizeof config))
        return add_evidence_piece(catalog, in);
    if (!in.overrun && !memcmp(start, JOURNAL_PIECE_MAGIC, sizeof config))
        return add_journal_piece(catalog, in);
    if (!in.overrun && !memcmp(start, EXTENSION_MAGIC, sizeof config))
        return add_extension(catalog, in);
    const char *name = (const char *)in.at;
    return catalog_name_config(catalog, PERF_TYPE_TRACEPOINT, config, name,
                               strnlen(name, cursor_left(&in)));
}

static struct error *update_event(struct catalog *catalog, struct cursor in)
{
    uint64_t kind = cursor_u64(&in);
    struct event *event = table_get_pointer(&catalog->events_by_id, cursor_u64(&in));
    if (kind != EVENT_UPDATE_NAME || !event)
        return NULL;
    struct bytes name = {0};
    TRY(catalog_keep(catalog, in.at, cursor_left(&in), &name));
    catalog_name_event(event, (const char *)name.data);
    return NULL;
}

static struct error *add_simpleperf_ids(struct catalog *catalog, struct cursor in)
{
    for (uint64_t left = cursor_u64(&in); left; left--) {
        uint64_t index = cursor_u64(&in);
        uint64_t id = cursor_u64(&in);
        if (in.overrun || index >= catalog->header.events.count)
            break;
        struct event *event = catalog->header.events.items[index];
        if (table_get_pointer(&catalog->events_by_id, id) != event)
            TRY(catalog_add_id(catalog, id, event));
    }
    return NULL;
}

static struct error *add_inline_tracing_data(struct catalog *catalog, struct cursor in)
{
    struct cursor data = cursor_slice(&in, cursor_u32(&in));
    if (!cursor_left(&data))
        return NULL;
    return add_feature(catalog, FEATURE_TRACING_DATA, data.at, cursor_left(&data));
}

static struct error *end_split_record(struct catalog *catalog)
{
    struct cursor in = cursor_over(catalog->split_record.items, catalog->split_record.count);
    catalog->split_record.count = 0;
    uint32_t type = cursor_u32(&in);
    cursor_u32(&in); /* its size */
    return type == SIMPLEPERF_TRACING_DATA ? add_inline_tracing_data(catalog, in) : NULL;
}

/* In a pipe, perf may send the features that name and group the events before the events. */
static struct error *reapply(struct catalog *catalog, uint32_t id)
{
    struct bytes contents = header_feature(&catalog->header, id);
    return contents.data ? catalog_add_feature(catalog, id, contents) : NULL;
}

struct error *catalog_settle(struct catalog *catalog)
{
    TRY(reapply(catalog, FEATURE_EVENT_DESC));
    return reapply(catalog, FEATURE_GROUP_DESC);
}

struct error *catalog_add_record(struct catalog *catalog, const struct perf_event_header *record)
{
    struct cursor in = record_body(record);
    in.swapped = catalog->header.storage.swapped;
    switch (record->type) {
    case RECORD_HEADER_ATTR:
        return catalog->header.storage.pipe_format ? add_attr(catalog, in) : NULL;
    case RECORD_HEADER_EVENT_TYPE:
        return add_event_type(catalog, in);
    case RECORD_HEADER_BUILD_ID:
        return catalog_add_build_id(catalog, record->misc, in);
    case RECORD_EVENT_UPDATE:
        return update_event(catalog, in);
    case RECORD_HEADER_FEATURE: {
        uint64_t id = cursor_u64(&in);
        return add_feature(catalog, id, in.at, cursor_left(&in));
    }
    case RECORD_HEADER_TRACING_DATA: /* simpleperf's, which holds the data that follows perf's */
    case SIMPLEPERF_TRACING_DATA:
        return add_inline_tracing_data(catalog, in);
    case SIMPLEPERF_EVENT_ID:
        return add_simpleperf_ids(catalog, in);
    case SIMPLEPERF_SPLIT:
        return append_piece(&catalog->split_record, in.at, cursor_left(&in));
    case SIMPLEPERF_SPLIT_END:
        return end_split_record(catalog);
    default:
        return NULL;
    }
}
