/* Reads all of the file format but its records: the header, the events and the feature sections. */
#include "perfdata/checksum.h"
#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "perfdata/reading/lost_header.h"
#include "perfdata/reading/reader.h"

#include <inttypes.h>

static uint64_t file_size(const struct recording *recording)
{
    return recording->parts.items[0].size;
}

static bool is_in_file(const struct recording *recording, struct file_section section)
{
    return section.offset <= file_size(recording) &&
           section.size <= file_size(recording) - section.offset;
}

/* Reads a section that is in the file into memory that the catalog keeps. */
static struct error *load(struct recording *recording, struct file_section section,
                          struct bytes *out)
{
    uint8_t *room = NULL;
    TRY(damage_from_error(recording, catalog_room(&recording->catalog, section.size, &room)));
    out->data = room;
    return source_read_at(recording, section.offset, room, section.size, &out->size);
}

static struct error *load_cursor(struct recording *recording, struct file_section section,
                                 struct cursor *out)
{
    struct bytes bytes = {0};
    TRY(load(recording, section, &bytes));
    *out = catalog_cursor(&recording->catalog, bytes);
    return NULL;
}

static struct file_section take_section(struct cursor *in)
{
    struct file_section section = {.offset = cursor_u64(in)};
    section.size = cursor_u64(in);
    return section;
}

static bool has_feature(const struct file_header *header, unsigned id)
{
    return header->features[id / 64] >> id % 64 & 1;
}

static void take_feature_bits(struct cursor *in, struct file_header *header)
{
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        header->features[i] = cursor_u64(in);
    /*
     * The bitmap is of longs, so from a 32-bit machine its halves have now changed places. Most of
     * the features in use are among the first 32, which tells.
     */
    uint64_t first = header->features[0];
    if (!in->swapped || __builtin_popcount((uint32_t)first) > __builtin_popcountll(first >> 32))
        return;
    for (size_t i = 0; i < COUNT_OF(header->features); i++)
        header->features[i] = header->features[i] << 32 | header->features[i] >> 32;
}

RETURNS_ERROR static struct error *damaged_header(const struct recording *recording)
{
    return error_new(ERROR_FORMAT, "%s has a damaged header%s", recording->name,
                     recording->repairing ? ", and no copy of it at its end"
                                          : "; `locus repair` may be able to rebuild it");
}

static struct error *read_fixed_part(struct recording *recording, struct file_header *header)
{
    uint8_t bytes[sizeof *header];
    size_t size = 0;
    TRY(source_read_at(recording, 0, bytes, sizeof bytes, &size));
    struct cursor in = catalog_cursor(&recording->catalog, (struct bytes){bytes, size});
    header->magic = cursor_u64(&in);
    header->size = cursor_u64(&in);
    header->attr_entry_size = cursor_u64(&in);
    header->attrs = take_section(&in);
    header->data = take_section(&in);
    header->event_types = take_section(&in);
    if (header->size >= sizeof *header)
        take_feature_bits(&in, header);
    if (in.overrun || !is_in_file(recording, header->attrs))
        return error_new(ERROR_FORMAT, "%s is cut short inside its header", recording->name);
    if (header->size < offsetof(struct file_header, features) ||
        header->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
        header->attr_entry_size > LIMIT_ATTR_SIZE || header->attrs.size < header->attr_entry_size ||
        header->data.offset < header->size || header->data.size > INT64_MAX ||
        header->data.offset > INT64_MAX)
        return damaged_header(recording);
    return NULL;
}

static struct error *read_events(struct recording *recording, const struct file_header *header)
{
    struct cursor in = {0};
    TRY(load_cursor(recording, header->attrs, &in));
    while (cursor_left(&in) >= header->attr_entry_size) {
        struct cursor attr =
            cursor_slice(&in, header->attr_entry_size - sizeof(struct file_section));
        struct file_section place = take_section(&in);
        if (place.size && !is_in_file(recording, place))
            return damaged_header(recording);
        struct cursor ids = {0};
        TRY(load_cursor(recording, place, &ids));
        TRY(damage_from_error(recording, catalog_add_event(&recording->catalog, attr, ids)));
    }
    return NULL;
}

/* Until 2013 this is where tracepoints had their names. */
static struct error *read_event_types(struct recording *recording, struct file_section section)
{
    if (!is_in_file(recording, section))
        return NULL;
    struct cursor in = {0};
    TRY(load_cursor(recording, section, &in));
    for (;;) {
        uint64_t config = cursor_u64(&in);
        const char *name = (const char *)cursor_take(&in, EVENT_TYPE_NAME_SIZE);
        if (!name)
            break;
        TRY(catalog_name_config(&recording->catalog, PERF_TYPE_TRACEPOINT, config, name,
                                strnlen(name, EVENT_TYPE_NAME_SIZE)));
    }
    return NULL;
}

static void locate_data(struct recording *recording, struct file_section data)
{
    recording->catalog.header.storage.data_offset = data.offset;
    recording->catalog.header.storage.data_size = data.size;
    struct part *part = recording->parts.items;
    part->start = MIN(data.offset, part->size);
    uint64_t promised_end = data.offset + data.size;
    part->end = data.size ? MIN(promised_end, part->size) : part->size;
    if (!data.size)
        damage_to_records(
            recording,
            "was never finished: its recorder was killed or is still running, so its last "
            "samples and its build ids are missing");
    else if (promised_end > file_size(recording))
        damage_to_records(recording,
                          "is cut short: the last %" PRIu64 " of its %" PRIu64
                          " bytes of records are missing, and so are its build ids",
                          promised_end - MAX(file_size(recording), data.offset), data.size);
}

/* The feature sections of one copy, of which the first is in the preamble. */
struct sections {
    struct bytes contents[FEATURE_BITS]; /* `data` is NULL for a feature that is absent. */
};

static struct error *load_feature(struct recording *recording, uint32_t id,
                                  struct file_section section, struct sections *sections)
{
    /* What we cannot use may be large, so it is only listed. */
    if (!feature_name(id) && id != FEATURE_SIMPLEPERF_FILES && id != FEATURE_SIMPLEPERF_FILES2)
        section.size = 0;
    return load(recording, section, &sections->contents[id]);
}

static struct error *verify_events(struct recording *recording, const struct file_header *header,
                                   struct cursor checksums)
{
    recording->has_checksums = true;
    if (recording->rebuilds_header)
        return NULL;
    struct file_section place = {header->size,
                                 header->attrs.offset + header->attrs.size - header->size};
    struct bytes events = {0};
    if (is_in_file(recording, place))
        TRY(load(recording, place, &events));
    return checksums_accept(checksums, CHECKSUM_OF_EVENTS, events) ? NULL
                                                                   : damaged_header(recording);
}

/* A section with a wrong checksum is left out, and the first copy or the journal stands in. */
static struct error *add_features(struct recording *recording, const struct file_header *header,
                                  const struct sections *sections)
{
    struct catalog *catalog = &recording->catalog;
    struct cursor checksums = catalog_cursor(catalog, sections->contents[FEATURE_CHECKSUMS]);
    bool can_verify = checksums_are_sound(checksums);
    if (can_verify)
        TRY(verify_events(recording, header, checksums));
    for (uint32_t id = 0; id < FEATURE_BITS; id++) {
        struct bytes contents = sections->contents[id];
        if (!contents.data)
            continue;
        bool is_sound = id == FEATURE_CHECKSUMS
                            ? can_verify
                            : !feature_name(id) || checksums_accept(checksums, id, contents);
        TRY(damage_from_error(recording, is_sound ? catalog_add_feature(catalog, id, contents)
                                                  : feature_damaged(id)));
    }
    return NULL;
}

static struct error *read_features(struct recording *recording, const struct file_header *header)
{
    uint8_t table[FEATURE_BITS * sizeof(struct file_section)];
    size_t size = 0;
    TRY(source_read_at(recording, header->data.offset + header->data.size, table, sizeof table,
                       &size));
    struct cursor in = catalog_cursor(&recording->catalog, (struct bytes){table, size});
    struct sections sections = {0};
    unsigned count = 0;
    unsigned lost = 0;
    const char *first_lost = NULL;
    for (uint32_t id = 0; id < FEATURE_BITS; id++) {
        if (!has_feature(header, id))
            continue;
        count++;
        struct file_section section = take_section(&in);
        /* Only a writer of ours that has not finished points back to the first copy. */
        recording->unfinished |= id == FEATURE_EVENT_DESC && section.offset < header->data.offset;
        if (!in.overrun && section.offset >= header->size && is_in_file(recording, section))
            TRY(load_feature(recording, id, section, &sections));
        else if (!lost++)
            first_lost = feature_name(id);
    }
    TRY(add_features(recording, header, &sections));
    if (lost)
        damage_to_header(
            recording,
            "has lost its end: %u of its %u feature sections are missing, starting with %s", lost,
            count, first_lost ? first_lost : "an unknown one");
    return NULL;
}

/* Our first copy of the features, for when the end of the file cannot be trusted. */
static struct error *read_preamble(struct recording *recording, const struct file_header *header)
{
    struct file_section place = {.offset = header->attrs.offset + header->attrs.size};
    char magic[sizeof PREAMBLE_MAGIC] = {0};
    size_t size = 0;
    uint64_t end = recording->parts.items[0].start;
    TRY(source_read_at(recording, place.offset, magic, strlen(PREAMBLE_MAGIC), &size));
    place.offset += size;
    if (strcmp(magic, PREAMBLE_MAGIC) != 0 || place.offset > end)
        return NULL;
    place.size = end - place.offset;
    struct cursor in = {0};
    TRY(load_cursor(recording, place, &in));
    struct sections sections = {0};
    for (uint64_t last = 0;;) {
        uint64_t id = cursor_u64(&in);
        struct bytes contents = {.size = cursor_u64(&in)};
        contents.data = cursor_take(&in, contents.size);
        cursor_take(&in, -contents.size % 8);
        if (in.overrun || id <= last || id >= FEATURE_BITS)
            return add_features(recording, header, &sections);
        last = id;
        /* Only these two are more complete at the end, if they are there. */
        if ((id != FEATURE_BUILD_ID && id != FEATURE_EVIDENCE) ||
            !header_feature(&recording->catalog.header, (uint32_t)id).data)
            sections.contents[id] = contents;
    }
}

/* EVENT_DESC repeats the attrs and their ids. */
static struct error *add_described_events(struct recording *recording, struct bytes description)
{
    struct cursor in = catalog_cursor(&recording->catalog, description);
    uint32_t count = cursor_u32(&in);
    for (uint32_t attr_size = cursor_u32(&in); count; count--) {
        struct described_event event = described_event_take(&in, attr_size);
        if (in.overrun)
            return damaged_header(recording);
        TRY(catalog_add_event(&recording->catalog, event.attr, event.ids));
    }
    return recording->catalog.first ? NULL : damaged_header(recording);
}

struct error *file_header_rebuild(struct recording *recording)
{
    struct part *part = recording->parts.items;
    AUTO(file_view) struct file_view file = {0};
    TRY(file_view_of_fd(&file, part->fd, recording->name));
    struct found_features found = {0};
    if (!lost_header_find_features((struct bytes){file.data, file.size}, &found))
        return damaged_header(recording);
    struct sections sections = {0};
    for (uint32_t id = 0; id < FEATURE_BITS; id++)
        if (found.sections[id].offset)
            TRY(load_feature(recording, id, found.sections[id], &sections));
    TRY(add_described_events(recording, sections.contents[FEATURE_EVENT_DESC]));
    part->end = found.table_offset;
    damage_to_records(recording, "has a damaged header, which was rebuilt from its end");
    return add_features(recording, &(struct file_header){0}, &sections);
}

struct error *file_header_read(struct recording *recording)
{
    struct file_header header = {0};
    TRY(read_fixed_part(recording, &header));
    TRY(read_events(recording, &header));
    locate_data(recording, header.data);
    if (!recording->records_lost)
        TRY(read_features(recording, &header));
    if (*recording->damage || !recording->catalog.header.features.count)
        TRY(read_preamble(recording, &header));
    return read_event_types(recording, header.event_types);
}
