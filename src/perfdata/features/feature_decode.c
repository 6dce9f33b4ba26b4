/* Reads the feature sections that the header has fields for. */
#include "perfdata/catalog.h"
#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "perfdata/tracepoints/tracing_data.h"

const char *feature_name(uint32_t id)
{
    static const char *const names[FEATURE_PERF_END] = {NULL,
                                                        "TRACING_DATA",
                                                        "BUILD_ID",
                                                        "HOSTNAME",
                                                        "OSRELEASE",
                                                        "VERSION",
                                                        "ARCH",
                                                        "NRCPUS",
                                                        "CPUDESC",
                                                        "CPUID",
                                                        "TOTAL_MEM",
                                                        "CMDLINE",
                                                        "EVENT_DESC",
                                                        "CPU_TOPOLOGY",
                                                        "NUMA_TOPOLOGY",
                                                        "BRANCH_STACK",
                                                        "PMU_MAPPINGS",
                                                        "GROUP_DESC",
                                                        "AUXTRACE",
                                                        "STAT",
                                                        "CACHE",
                                                        "SAMPLE_TIME",
                                                        "MEM_TOPOLOGY",
                                                        "CLOCKID",
                                                        "DIR_FORMAT",
                                                        "BPF_PROG_INFO",
                                                        "BPF_BTF",
                                                        "COMPRESSED",
                                                        "CPU_PMU_CAPS",
                                                        "CLOCK_DATA",
                                                        "HYBRID_TOPOLOGY",
                                                        "PMU_CAPS",
                                                        "CPU_DOMAIN_INFO",
                                                        "E_MACHINE",
                                                        "CLN_SIZE"};
    if (id == FEATURE_CHECKSUMS)
        return "CHECKSUMS";
    if (id == FEATURE_EVIDENCE)
        return "EVIDENCE";
    if (id == FEATURE_SIMPLEPERF_META)
        return "SIMPLEPERF_META";
    return id < COUNT_OF(names) ? names[id] : NULL;
}

/* Entries from before 2010 have no pid, so the kernel's path starts four bytes early. */
static bool lacks_pid(struct cursor entry)
{
    static const char kernel[] = "[kernel.kallsyms]";
    cursor_take(&entry, BUILD_ID_FIELD_SIZE);
    return !strcmp(cursor_string(&entry), kernel);
}

static struct error *add_build_id(struct catalog *catalog, uint16_t misc, struct cursor in,
                                  bool has_pid)
{
    struct recorded_build_id entry = {.pid = has_pid ? (int32_t)cursor_u32(&in) : -1,
                                      .cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK};
    const uint8_t *id = cursor_take(&in, BUILD_ID_FIELD_SIZE);
    if (!id)
        return error_new(ERROR_FORMAT, "a build id is cut short");
    size_t size = misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_RECORDED] : BUILD_ID_RECORDED;
    entry.id = build_id_from(id, MIN(size, BUILD_ID_RECORDED));
    const char *path = (const char *)in.at;
    TRY_ALLOC(entry.path = arena_text(&catalog->arena, path, strnlen(path, cursor_left(&in))));
    TRY_ALLOC(VEC_PUSH(&catalog->header.build_ids, entry));
    return NULL;
}

struct error *catalog_add_build_id(struct catalog *catalog, uint16_t misc, struct cursor in)
{
    return add_build_id(catalog, misc, in, true);
}

static struct cursor next_build_id(struct cursor *in, uint16_t *misc)
{
    cursor_u32(in);
    *misc = cursor_u16(in);
    return cursor_slice(in, (uint64_t)cursor_u16(in) - sizeof(struct perf_event_header));
}

static struct error *read_build_ids(struct catalog *catalog, struct cursor *in)
{
    uint16_t misc = 0;
    bool has_pid = true;
    for (struct cursor ahead = *in; cursor_left(&ahead) && has_pid;)
        has_pid = !lacks_pid(next_build_id(&ahead, &misc));
    while (cursor_left(in)) {
        struct cursor entry = next_build_id(in, &misc);
        TRY(add_build_id(catalog, misc, entry, has_pid));
    }
    return NULL;
}

static struct error *read_command_line(struct recording_header *header, struct cursor *in)
{
    header->command_line.count = 0;
    for (uint32_t left = cursor_u32(in); left && !in->overrun; left--)
        TRY_ALLOC(VEC_PUSH(&header->command_line, feature_string(in)));
    return NULL;
}

static void read_event_names(struct catalog *catalog, struct cursor *in)
{
    uint32_t count = cursor_u32(in);
    uint32_t attr_size = cursor_u32(in);
    for (uint32_t i = 0; i < count && !in->overrun; i++) {
        struct described_event described = described_event_take(in, attr_size);
        bool has_ids = cursor_left(&described.ids);
        struct event *event = table_get_pointer(&catalog->events_by_id, cursor_u64(&described.ids));
        if ((!event || !has_ids) && i < catalog->header.events.count)
            event = catalog->header.events.items[i];
        if (event)
            catalog_name_event(event, described.name);
    }
}

static void read_groups(struct recording_header *header, struct cursor *in)
{
    size_t next_free = 0;
    for (uint32_t left = cursor_u32(in); left && !in->overrun; left--) {
        const char *name = feature_string(in);
        uint32_t leader = cursor_u32(in);
        uint64_t end = (uint64_t)leader + cursor_u32(in);
        if (leader < next_free || end > header->events.count || end < (uint64_t)leader + 2)
            continue;
        header->events.items[leader]->group_name = name;
        for (next_free = leader; next_free < end; next_free++)
            header->events.items[next_free]->leader = leader;
    }
}

static void read_clock_data(struct recording_header *header, struct cursor *in)
{
    /* In a pipe from an older perf, an empty section with this id marks the end of the features. */
    if (!cursor_left(in) || cursor_u32(in) != CLOCK_DATA_VERSION)
        return;
    cursor_u32(in); /* the clock, which the attrs also name */
    header->wall_clock_ns = cursor_u64(in);
    header->clock_ns = cursor_u64(in);
}

static struct error *read_tracing_data(struct catalog *catalog, struct bytes contents)
{
    AUTO(tracing_data) struct tracing_data data = {0};
    TRY(tracing_data_parse(contents, &data));
    catalog->header.tracing_data = contents;
    VEC_EACH (format, &data.formats) {
        char name[TRACEPOINT_NAME_SIZE];
        uint64_t id = 0;
        if (tracepoint_format_identify(format, name, &id))
            TRY(catalog_name_config(catalog, PERF_TYPE_TRACEPOINT, id, name, strlen(name)));
    }
    return NULL;
}

/* Lines of "NAME,TYPE,CONFIG". */
static struct error *read_simpleperf_names(struct catalog *catalog, const char *lines)
{
    while (*lines) {
        size_t length = strcspn(lines, ",\n");
        if (lines[length] != ',')
            break;
        char *end = NULL;
        uint32_t type = (uint32_t)strtoul(lines + length + 1, &end, 10);
        if (*end != ',')
            break;
        uint64_t config = strtoull(end + 1, &end, 10);
        TRY(catalog_name_config(catalog, type, config, lines, length));
        lines = end + (*end == '\n');
    }
    return NULL;
}

static struct error *read_simpleperf_meta(struct catalog *catalog, struct cursor in)
{
    while (cursor_left(&in)) {
        const char *key = cursor_string(&in);
        const char *value = cursor_string(&in);
        if (!strcmp(key, "event_type_info"))
            return read_simpleperf_names(catalog, value);
    }
    return NULL;
}

static void read_plain_feature(struct recording_header *header, uint32_t id, struct cursor *in)
{
    const char **strings[] = {
        [FEATURE_HOSTNAME] = &header->hostname,       [FEATURE_OSRELEASE] = &header->os_release,
        [FEATURE_VERSION] = &header->tool_version,    [FEATURE_ARCH] = &header->arch,
        [FEATURE_CPUDESC] = &header->cpu_description, [FEATURE_CPUID] = &header->cpu_id};
    if (id < COUNT_OF(strings) && strings[id]) {
        /* perf leaves a section empty when it could not find the text. */
        *strings[id] = cursor_left(in) ? feature_string(in) : NULL;
    } else if (id == FEATURE_NRCPUS) {
        header->cpus_available = cursor_u32(in);
        header->cpus_online = cursor_u32(in);
    } else if (id == FEATURE_TOTAL_MEM) {
        header->memory_kb = cursor_u64(in);
    } else if (id == FEATURE_CLOCK_DATA) {
        read_clock_data(header, in);
    } else if (id == FEATURE_GROUP_DESC) {
        read_groups(header, in);
    }
}

static struct error *remember(struct recording_header *header, uint32_t id, struct bytes contents)
{
    VEC_EACH (feature, &header->features) {
        if (feature->id == id) {
            feature->contents = contents;
            return NULL;
        }
    }
    TRY_ALLOC(VEC_PUSH(&header->features, (struct feature){id, contents}));
    return NULL;
}

struct error *feature_damaged(uint32_t id)
{
    return error_new(ERROR_FORMAT, "the %s section is damaged", feature_name(id));
}

struct error *catalog_add_feature(struct catalog *catalog, uint32_t id, struct bytes contents)
{
    struct cursor in = catalog_cursor(catalog, contents);
    if (feature_name(id) && !feature_has_its_shape(id, in))
        return feature_damaged(id);
    if (id == FEATURE_TRACING_DATA)
        TRY(read_tracing_data(catalog, contents));
    else if (id == FEATURE_BUILD_ID)
        TRY(read_build_ids(catalog, &in));
    else if (id == FEATURE_CMDLINE)
        TRY(read_command_line(&catalog->header, &in));
    else if (id == FEATURE_EVENT_DESC)
        read_event_names(catalog, &in);
    else if (id == FEATURE_SIMPLEPERF_META)
        TRY(read_simpleperf_meta(catalog, in));
    else if (id == FEATURE_EVIDENCE)
        catalog->header.evidence = contents;
    else
        read_plain_feature(&catalog->header, id, &in);
    return in.overrun ? feature_damaged(id) : remember(&catalog->header, id, contents);
}
