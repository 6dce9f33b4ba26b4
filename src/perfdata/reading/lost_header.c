#include "perfdata/reading/lost_header.h"

#include "perfdata/features/feature.h"

enum {
    ENTRY_SIZE = sizeof(struct file_section),
    /* Our own sections are padded, and each has its id and size in front. */
    GAP_MAX = 7 + sizeof(struct preamble_entry),
    TRIES_MAX = 1024,
};

static struct file_section entry_at(struct bytes file, size_t offset)
{
    struct file_section entry;
    memcpy(&entry, file.data + offset, sizeof entry);
    return entry;
}

static bool ends_just_before(struct file_section section, uint64_t next)
{
    return section.offset <= next && section.size <= next - section.offset &&
           next - section.offset - section.size <= GAP_MAX;
}

static struct cursor contents_of(struct bytes file, struct file_section section)
{
    return cursor_over(file.data + section.offset, section.size);
}

static bool is_string(struct cursor in)
{
    return *feature_string(&in) && !in.overrun && !cursor_left(&in);
}

static bool is_event_desc(struct cursor in)
{
    uint32_t count = cursor_u32(&in);
    uint32_t attr_size = cursor_u32(&in);
    if (!count || count > LIMIT_EVENTS || attr_size < PERF_ATTR_SIZE_VER0)
        return false;
    for (; count && !in.overrun; count--)
        described_event_take(&in, attr_size);
    return !in.overrun && !cursor_left(&in);
}

/* The header said which features there are, so perf's must be told by their shape and order. */
static uint64_t identify(struct bytes file, struct file_section section, uint64_t previous)
{
    static const char tracing_magic[] = "\027\010Dtracing";
    struct file_section label = entry_at(file, section.offset - sizeof(struct preamble_entry));
    if (label.size == section.size && label.offset > previous && label.offset < FEATURE_BITS)
        return label.offset;
    struct cursor in = contents_of(file, section);
    if (previous >= FEATURE_HOSTNAME && previous < FEATURE_NRCPUS)
        return previous + 1;
    if (previous >= FEATURE_NRCPUS)
        return previous < FEATURE_EVENT_DESC && is_event_desc(in) ? FEATURE_EVENT_DESC : 0;
    if (is_string(in))
        return FEATURE_HOSTNAME;
    const uint8_t *magic = cursor_take(&in, strlen(tracing_magic));
    return magic && !memcmp(magic, tracing_magic, strlen(tracing_magic)) ? FEATURE_TRACING_DATA
                                                                         : FEATURE_BUILD_ID;
}

static bool try_table(struct bytes file, size_t last, struct found_features *found)
{
    size_t first = last;
    for (; first >= ENTRY_SIZE && last - first < (size_t)FEATURE_BITS * ENTRY_SIZE;
         first -= ENTRY_SIZE) {
        struct file_section before = entry_at(file, first - ENTRY_SIZE);
        if (before.offset < last + ENTRY_SIZE ||
            !ends_just_before(before, entry_at(file, first).offset))
            break;
    }
    *found = (struct found_features){first};
    uint64_t previous = 0;
    for (size_t offset = first; offset <= last; offset += ENTRY_SIZE) {
        uint64_t id = identify(file, entry_at(file, offset), previous);
        if (id)
            found->sections[previous = id] = entry_at(file, offset);
    }
    struct file_section events = found->sections[FEATURE_EVENT_DESC];
    return events.offset && is_event_desc(contents_of(file, events));
}

bool lost_header_find_features(struct bytes file, struct found_features *found)
{
    size_t lowest = file.size - MIN(file.size, LIMIT_HEADER_BYTES);
    unsigned tries = 0;
    for (size_t end = file.size; end >= lowest + ENTRY_SIZE && tries < TRIES_MAX; end--) {
        struct file_section last = entry_at(file, end - ENTRY_SIZE);
        if (last.offset < end || !ends_just_before(last, file.size))
            continue;
        if (try_table(file, end - ENTRY_SIZE, found))
            return true;
        tries++;
    }
    return false;
}
