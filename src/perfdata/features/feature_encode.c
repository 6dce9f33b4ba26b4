/* Makes feature sections from a header. */
#include "perfdata/features/feature.h"
#include "perfdata/format.h"

enum { STRING_ALIGNMENT = 64 };

bool feature_put_string(struct output *out, const char *string)
{
    if (!string)
        return false;
    size_t length = strlen(string);
    size_t padded = ALIGN_UP(length + 1, STRING_ALIGNMENT);
    output_u32(out, (uint32_t)padded);
    output_padded(out, string, length, padded);
    return true;
}

static bool put_bytes(struct output *out, struct bytes bytes)
{
    output_bytes(out, bytes.data, bytes.size);
    return bytes.size;
}

void attr_encode(const struct perf_event_attr *attr, uint32_t size, struct output *out)
{
    struct perf_event_attr sized = *attr;
    sized.size = size;
    output_padded(out, &sized, MIN(size, sizeof sized), size);
}

void build_id_encode(const struct recorded_build_id *entry, uint32_t type, struct output *out)
{
    size_t length = strnlen(entry->path, PATH_MAX - 1);
    uint8_t id[BUILD_ID_FIELD_SIZE] = {0};
    id[BUILD_ID_RECORDED] = MIN(entry->id.size, BUILD_ID_RECORDED);
    memcpy(id, entry->id.bytes, id[BUILD_ID_RECORDED]);
    struct perf_event_header header = {type, entry->cpumode | MISC_BUILD_ID_SIZE, 0};
    size_t fixed_size = sizeof header + sizeof entry->pid + sizeof id;
    header.size = (uint16_t)ALIGN_UP(fixed_size + length + 1, 8);
    output_bytes(out, &header, sizeof header);
    output_u32(out, (uint32_t)entry->pid);
    output_bytes(out, id, sizeof id);
    output_padded(out, entry->path, length, header.size - fixed_size);
}

static bool put_build_ids(struct output *out, const struct recording_header *header)
{
    VEC_EACH (entry, &header->build_ids)
        build_id_encode(entry, 0, out);
    return header->build_ids.count;
}

static bool put_cpu_counts(struct output *out, const struct recording_header *header)
{
    if (!header->cpus_online && !header->cpus_available)
        return false;
    output_u32(out, MAX(header->cpus_available, header->cpus_online));
    output_u32(out, header->cpus_online);
    return true;
}

static bool put_command_line(struct output *out, const string_vec *arguments)
{
    if (arguments->count)
        output_u32(out, (uint32_t)arguments->count);
    VEC_EACH (argument, arguments)
        feature_put_string(out, *argument);
    return arguments->count;
}

static bool put_events(struct output *out, const struct feature_source *source)
{
    output_u32(out, (uint32_t)source->header->events.count);
    output_u32(out, source->attr_size);
    VEC_EACH (item, &source->header->events) {
        const struct event *event = *item;
        attr_encode(&event->attr, source->attr_size, out);
        output_u32(out, (uint32_t)event->id_count);
        feature_put_string(out, event->name ? event->name : "");
        output_bytes(out, event->ids, event->id_count * sizeof *event->ids);
    }
    return true;
}

/* How many events, from this one, are in the group that it leads. */
static uint32_t group_size(const struct recording_header *header, uint32_t leader)
{
    uint32_t end = leader;
    while (end < header->events.count && header->events.items[end]->leader == leader)
        end++;
    return end - leader;
}

static bool put_groups(struct output *out, const struct recording_header *header)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < header->events.count; i++)
        count += group_size(header, i) > 1;
    if (count)
        output_u32(out, count);
    for (uint32_t i = 0; i < header->events.count; i++) {
        if (group_size(header, i) < 2)
            continue;
        const char *name = header->events.items[i]->group_name;
        feature_put_string(out, name && *name ? name : "{anon_group}");
        output_u32(out, i);
        output_u32(out, group_size(header, i));
    }
    return count;
}

static bool put_compression(struct output *out, const struct feature_source *source)
{
    if (!source->compression_level)
        return false;
    output_u32(out, 0); /* the version */
    output_u32(out, COMPRESSION_ZSTD);
    output_u32(out, source->compression_level);
    output_u32(out, source->compression_ratio);
    output_u32(out, source->expanded_size);
    return true;
}

static bool put_clock_data(struct output *out, const struct recording_header *header)
{
    /* The section has no way to name the kernel's own sample clock. */
    if (!header->wall_clock_ns || !header->events.items[0]->attr.use_clockid)
        return false;
    output_u32(out, CLOCK_DATA_VERSION);
    output_u32(out, (uint32_t)header->events.items[0]->attr.clockid);
    output_u64(out, header->wall_clock_ns);
    output_u64(out, header->clock_ns);
    return true;
}

static bool put_sample_times(struct output *out, const struct recording_header *header)
{
    if (!header->last_sample_ns)
        return false;
    output_u64(out, header->first_sample_ns);
    output_u64(out, header->last_sample_ns);
    return true;
}

static bool has_branch_stacks(const struct recording_header *header)
{
    VEC_EACH (event, &header->events)
        if ((*event)->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
            return true;
    return false;
}

/* Copies a section that was read, unless it describes the old file's layout or was not kept. */
static bool put_copy(struct output *out, const struct recording_header *header, uint32_t id)
{
    if (header->storage.swapped || !feature_name(id) || id == FEATURE_AUXTRACE ||
        id == FEATURE_DIR_FORMAT || id == FEATURE_CHECKSUMS || id == FEATURE_SIMPLEPERF_META)
        return false;
    return put_bytes(out, header_feature(header, id));
}

bool feature_encode(const struct feature_source *source, uint32_t id, struct output *out)
{
    const struct recording_header *header = source->header;
    switch (id) {
    case FEATURE_TRACING_DATA:
        return put_bytes(out, header->tracing_data);
    case FEATURE_BUILD_ID:
        return put_build_ids(out, header);
    case FEATURE_HOSTNAME:
        return feature_put_string(out, header->hostname);
    case FEATURE_OSRELEASE:
        return feature_put_string(out, header->os_release);
    case FEATURE_VERSION:
        return feature_put_string(out, header->tool_version);
    case FEATURE_ARCH:
        return feature_put_string(out, header->arch);
    case FEATURE_NRCPUS:
        return put_cpu_counts(out, header);
    case FEATURE_CPUDESC:
        return feature_put_string(out, header->cpu_description);
    case FEATURE_CPUID:
        return feature_put_string(out, header->cpu_id);
    case FEATURE_TOTAL_MEM:
        if (header->memory_kb)
            output_u64(out, header->memory_kb);
        return header->memory_kb;
    case FEATURE_CMDLINE:
        return put_command_line(out, &header->command_line);
    case FEATURE_EVENT_DESC:
        return put_events(out, source);
    case FEATURE_BRANCH_STACK:
        return has_branch_stacks(header);
    case FEATURE_STAT:
        return header_feature(header, id).data;
    case FEATURE_GROUP_DESC:
        return put_groups(out, header);
    case FEATURE_SAMPLE_TIME:
        return put_sample_times(out, header) || put_copy(out, header, id);
    case FEATURE_COMPRESSED:
        return put_compression(out, source);
    case FEATURE_CLOCK_DATA:
        return put_clock_data(out, header);
    case FEATURE_EVIDENCE:
        return put_bytes(out, header->evidence);
    default:
        return put_copy(out, header, id);
    }
}
