/* Finds where sound records begin again after garbage. */
#include "perfdata/format.h"
#include "perfdata/reading/stored.h"
#include "perfdata/segment.h"

enum {
    /* Garbage often looks like one record, but hardly ever like several in a row. */
    RECORDS_IN_A_ROW = 4,
    /* A candidate in this much of a window has room there for its records. */
    STRIDE = BLOCK_SIZE / 4,
    /* After so many false rows in a stride, the search no longer looks inside them. */
    FALSE_ROWS_MAX = 32,
    SMALL_RECORD_MAX = 256,
};

static bool is_blank(uint64_t word)
{
    return !word || word == UINT64_MAX;
}

/* A sample that was overwritten in part may still decode, but its time or period is then absurd. */
bool record_is_credible(const struct recording *recording, const struct perf_event_header *record,
                        uint64_t nearby_time)
{
    const uint64_t five_hours = UINT64_C(1) << 44;
    if (!record_decodes(recording, record))
        return false;
    if (record->type != PERF_RECORD_SAMPLE)
        return true;
    struct sample sample = {0};
    error_free(sample_decode(recording, record, &sample));
    uint64_t type = sample.event ? sample.event->attr.sample_type : 0;
    bool is_far =
        nearby_time && MAX(sample.time, nearby_time) - MIN(sample.time, nearby_time) > five_hours;
    return !((type & PERF_SAMPLE_TIME) && (is_blank(sample.time) || is_far)) &&
           !((type & PERF_SAMPLE_PERIOD) && is_blank(sample.period));
}

static bool is_typical(const struct perf_event_header *header)
{
    return header->size % 8 == 0 && record_type_name(header->type) &&
           (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) <= PERF_RECORD_MISC_GUEST_USER &&
           !stored_has_payload(header) &&
           (header->type != RECORD_FINISHED_ROUND || header->size == HEADER_SIZE);
}

/* Garbage may happen to end where a true record begins, so a row's first must be easy to check. */
static bool may_start_row(const struct perf_event_header *header, struct cursor in)
{
    if (header->type != PERF_RECORD_MMAP && header->type != PERF_RECORD_MMAP2)
        return header->type == PERF_RECORD_SAMPLE || header->type == RECORD_FINISHED_ROUND ||
               (header->type < RECORD_HEADER_ATTR && header->size <= SMALL_RECORD_MAX);
    enum { MMAP_PATH = 40, MMAP2_PATH = 72, TRAILER_MAX = 48 };
    struct cursor record = cursor_slice(&in, header->size);
    cursor_take(&record, header->type == PERF_RECORD_MMAP ? MMAP_PATH : MMAP2_PATH);
    return *cursor_string(&record) && cursor_left(&record) < TRAILER_MAX + sizeof(uint64_t);
}

/* Returns the size of the row of records at `in`, or 0 if their headers do not line up. */
static size_t row_size(struct cursor in)
{
    const uint8_t *start = in.at;
    struct perf_event_header header;
    for (int count = 0; count < RECORDS_IN_A_ROW && cursor_left(&in); count++) {
        enum next next = stored_peek(in, &header);
        if (count && (segment_starts_at(in) || (count > 1 && next == NEXT_PARTIAL) ||
                      (next == NEXT_WHOLE && stored_is_compressed(header.type))))
            break;
        if (next != NEXT_WHOLE || !is_typical(&header) || (!count && !may_start_row(&header, in)))
            return 0;
        cursor_take(&in, header.size);
    }
    return (size_t)(in.at - start);
}

static struct error *check_row(const struct recording *recording, struct cursor row, bool *is_sound)
{
    AUTO(vec) byte_vec copy = {0};
    uint64_t time = 0;
    *is_sound = true;
    for (struct perf_event_header header; *is_sound && stored_peek(row, &header) == NEXT_WHOLE;) {
        copy.count = 0;
        TRY(stored_append(&recording->catalog, &copy, &header, stored_take_body(&row, &header)));
        const struct perf_event_header *record = (const void *)copy.items;
        *is_sound = record_is_credible(recording, record, time);
        if (header.type == PERF_RECORD_SAMPLE)
            time = record_time(recording, record);
    }
    return NULL;
}

/* Moves `in` to a sound segment or row of records, or else past the first STRIDE bytes. */
static struct error *search(const struct recording *recording, struct cursor *in, bool *found)
{
    const uint8_t *end = in->at + MIN(cursor_left(in), STRIDE);
    for (unsigned false_rows = 0; in->at < end;) {
        struct segment segment;
        struct cursor row = *in;
        row.end = row.at + row_size(row);
        *found = segment_decode(*in, &segment);
        if (cursor_left(&row))
            TRY(check_row(recording, row, found));
        if (*found)
            break;
        cursor_take(in, cursor_left(&row) && ++false_rows > FALSE_ROWS_MAX ? cursor_left(&row) : 1);
    }
    return NULL;
}

struct error *resync(struct recording *recording)
{
    struct bytes window = {0};
    TRY(source_peek(recording, 1, &window));
    source_advance(recording, window.size);
    for (bool found = false; !found && window.size;) {
        TRY(source_peek(recording, BLOCK_SIZE, &window));
        struct cursor in = catalog_cursor(&recording->catalog, window);
        TRY(search(recording, &in, &found));
        source_advance(recording, window.size - cursor_left(&in));
    }
    recording->pass.ended = !window.size;
    return NULL;
}
