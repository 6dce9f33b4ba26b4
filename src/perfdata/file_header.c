/* Reads all of the file format but its records: the header, the events and the feature sections. */
#include "perfdata/format.h"
#include "perfdata/reader.h"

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
        return error_new(ERROR_FORMAT,
                         "%s is cut short inside its header, so nothing can be recovered",
                         recording->name);
    if (header->size < offsetof(struct file_header, features) ||
        header->attr_entry_size < PERF_ATTR_SIZE_VER0 + sizeof(struct file_section) ||
        header->attr_entry_size > LIMIT_ATTR_SIZE || header->attrs.size < header->attr_entry_size ||
        header->data.offset < header->size || header->data.size > INT64_MAX ||
        header->data.offset > INT64_MAX)
        return error_new(ERROR_FORMAT, "%s has a damaged header, so nothing can be recovered",
                         recording->name);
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
            return error_new(ERROR_FORMAT,
                             "%s has lost the ids of its events, so nothing can be recovered",
                             recording->name);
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

static struct error *read_feature(struct recording *recording, uint32_t id,
                                  struct file_section section)
{
    /* What we cannot use may be large, as simpleperf's symbols are, so it is only listed. */
    if (!feature_name(id))
        section.size = 0;
    struct bytes contents = {0};
    TRY(load(recording, section, &contents));
    return damage_from_error(recording, catalog_add_feature(&recording->catalog, id, contents));
}

static struct error *read_features(struct recording *recording, const struct file_header *header)
{
    uint8_t table[FEATURE_BITS * sizeof(struct file_section)];
    size_t size = 0;
    TRY(source_read_at(recording, header->data.offset + header->data.size, table, sizeof table,
                       &size));
    struct cursor in = catalog_cursor(&recording->catalog, (struct bytes){table, size});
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
            TRY(read_feature(recording, id, section));
        else if (!lost++)
            first_lost = feature_name(id);
    }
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
    for (uint64_t last = 0;;) {
        uint64_t id = cursor_u64(&in);
        struct bytes contents = {.size = cursor_u64(&in)};
        contents.data = cursor_take(&in, contents.size);
        cursor_take(&in, -contents.size % 8);
        if (in.overrun || id <= last || id >= FEATURE_BITS)
            return NULL;
        last = id;
        /* Only these two are more complete at the end, if they are there. */
        if ((id != FEATURE_BUILD_ID && id != FEATURE_EVIDENCE) ||
            !header_feature(&recording->catalog.header, (uint32_t)id).data)
            TRY(damage_from_error(
                recording, catalog_add_feature(&recording->catalog, (uint32_t)id, contents)));
    }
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
