/*
 * A recording's header while it is being read: its storage, and the way from a record to its event.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/table.h"
#include "perfdata/sample.h"

/* An event with what is worked out once for all its records. Offsets are in bytes. */
struct known_event {
    struct event event;
    u64_vec ids;                     /* behind the event's */
    struct sample blank;             /* the value of every field that its samples lack */
    uint16_t fixed_size;             /* of a sample's header and the fields up to its period */
    uint16_t time_offset;            /* in a sample; 0 if it has no time */
    uint16_t trailer_size;           /* of other records */
    uint16_t time_from_end;          /* in other records; 0 if they have no time */
    uint16_t wait_offset;            /* of the raw data that off_cpu_samples.h converts, or 0 */
    struct known_event *same_config; /* the next in `unnamed` */
    bool named; /* the recording gave the name; it was not made from the attr */
};

struct catalog {
    struct recording_header header;
    struct arena arena;
    struct table events_by_id;
    struct table unnamed; /* lists of events, by a hash of their type and config */
    const struct known_event *first;
    /* Where a record has its id. 0 if there is one event, or no way to tell them apart. */
    uint16_t id_offset, id_from_end;
    bool defers_chains; /* some event's attr asked for that, though it no longer says so */
    bool lacks_threads; /* some event has records that do not name their thread */
    uint64_t id_count, kept_bytes;   /* counted against the limits */
    uint32_t checked_size, checksum; /* These cover a pipe's first bytes, or are zeros. */
    byte_vec evidence_pieces, journal, split_record;
};

void catalog_cleanup(struct catalog *catalog);
/* Works out the event's offsets from its attr. */
void catalog_lay_out(struct known_event *known);

/* `attr` and `ids` are in the recording's byte order. */
struct error *catalog_add_event(struct catalog *catalog, struct cursor attr, struct cursor ids);
struct error *catalog_add_id(struct catalog *catalog, uint64_t id, struct event *event);
void catalog_name_event(struct event *event, const char *name);
/* Names the events of this type and config that have no name yet. */
struct error *catalog_name_config(struct catalog *catalog, uint32_t type, uint64_t config,
                                  const char *name, size_t length);

/* Gives zeroed room that lasts as long as the catalog, and counts against LIMIT_HEADER_BYTES. */
struct error *catalog_room(struct catalog *catalog, uint64_t size, uint8_t **out);
struct error *catalog_keep(struct catalog *catalog, const void *data, size_t size,
                           struct bytes *out);

/* Adds a section, whose `contents` must last as long as the catalog. Damage is an ERROR_FORMAT. */
struct error *catalog_add_feature(struct catalog *catalog, uint32_t id, struct bytes contents);
/* Takes a build id entry, of which `in` holds what follows the header. */
struct error *catalog_add_build_id(struct catalog *catalog, uint16_t misc, struct cursor in);

/* Learns from a record of the recorder's own. */
struct error *catalog_add_record(struct catalog *catalog, const struct perf_event_header *record);
/* Call once a pipe's leading records have been added. */
struct error *catalog_settle(struct catalog *catalog);

static inline struct cursor catalog_cursor(const struct catalog *catalog, struct bytes bytes)
{
    struct cursor in = cursor_over(bytes.data, bytes.size);
    in.swapped = catalog->header.storage.swapped;
    return in;
}

static inline uint64_t record_word(const struct perf_event_header *record, size_t offset)
{
    uint64_t word = 0;
    memcpy(&word, (const uint8_t *)record + offset, sizeof word);
    return word;
}

static inline struct cursor record_body(const struct perf_event_header *record)
{
    return cursor_over(record + 1, record->size - sizeof *record);
}

/* Records that the recorder made up have the id 0, which stands for the first event. */
static inline const struct known_event *catalog_event_by_id(const struct catalog *catalog,
                                                            uint64_t id)
{
    return id ? table_get_pointer(&catalog->events_by_id, id) : catalog->first;
}

/* Returns the sample's event, or NULL if it is unknown. */
static inline const struct known_event *catalog_sample_event(const struct catalog *catalog,
                                                             const struct perf_event_header *record)
{
    if (!catalog->id_offset)
        return catalog->first;
    if (UNLIKELY(record->size < catalog->id_offset + sizeof(uint64_t)))
        return NULL;
    return catalog_event_by_id(catalog, record_word(record, catalog->id_offset));
}

/* Returns the sample's time, or 0 if it has none. */
static inline uint64_t catalog_sample_time(const struct catalog *catalog,
                                           const struct perf_event_header *record)
{
    const struct known_event *known = catalog_sample_event(catalog, record);
    if (UNLIKELY(!known || !known->time_offset || record->size < known->fixed_size))
        return 0;
    return record_word(record, known->time_offset);
}

/*
 * Returns the event of a kernel record that is not a sample. It is NULL only if there are no
 * events.
 */
static inline const struct known_event *catalog_side_event(const struct catalog *catalog,
                                                           const struct perf_event_header *record,
                                                           bool swapped)
{
    if (!catalog->id_from_end || record->size < sizeof *record + catalog->id_from_end)
        return catalog->first;
    uint64_t id = record_word(record, record->size - catalog->id_from_end);
    const struct known_event *known =
        catalog_event_by_id(catalog, swapped ? __builtin_bswap64(id) : id);
    return known ? known : catalog->first;
}

/* The fields that most recordings lack, which are decoded out of line. */
#define RARE_FIELDS                                                                                \
    (~(uint64_t)(PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |    \
                 PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |     \
                 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN))

/* PERF_SAMPLE_BRANCH_COUNTERS, which older kernel headers lack. */
#define BRANCH_SAMPLE_COUNTERS (UINT64_C(1) << 19)

/* Returns how many words each counter of a read_format has. */
static inline uint64_t counter_words(uint64_t format)
{
    return 1 + !!(format & PERF_FORMAT_ID) + !!(format & PERF_FORMAT_LOST);
}
