#include "view/script/header_text.h"

#include "base/clock.h"
#include "perfdata/features/feature.h"
#include "perfdata/format.h"
#include "view/script/attr_text.h"
#include "view/script/record_text.h"

#include <inttypes.h>

/* One feature section on its way to the output. */
struct section {
    const struct recording_header *header;
    struct cursor in;
    struct output *out;
};

static void put_line(struct output *out, const char *label, const char *text)
{
    output_printf(out, "# %s: ", label);
    output_printable(out, text ? text : "");
    output_char(out, '\n');
}

static void put_string(struct section *section)
{
    output_printable(section->out, feature_string(&section->in));
}

/* A line for each string of a counted list. */
static void put_list(struct section *section, const char *label)
{
    for (uint32_t left = cursor_u32(&section->in); left && cursor_left(&section->in); left--)
        put_line(section->out, label, feature_string(&section->in));
}

static void put_cpu_counts(struct section *section)
{
    output_printf(section->out, "# nrcpus online : %u\n# nrcpus avail : %u\n",
                  section->header->cpus_online, section->header->cpus_available);
}

static void put_memory(struct section *section)
{
    output_printf(section->out, "# total memory : %" PRIu64 " kB\n", section->header->memory_kb);
}

static void put_command_line(struct section *section)
{
    output_string(section->out, "# cmdline : ");
    VEC_EACH (argument, &section->header->command_line) {
        output_printable(section->out, *argument);
        output_char(section->out, ' ');
    }
    output_char(section->out, '\n');
}

static void put_events(struct section *section)
{
    struct output *out = section->out;
    VEC_EACH (item, &section->header->events) {
        const struct event *event = *item;
        output_string(out, "# event : name = ");
        output_printable(out, event->name);
        output_string(out, ", ");
        for (size_t i = 0; i < event->id_count; i++)
            output_printf(out, "%s%" PRIu64, i ? ", " : ", id = { ", event->ids[i]);
        output_string(out, event->id_count ? " }" : "");
        attr_text(&event->attr, ", ", " = ", out);
        output_char(out, '\n');
    }
}

static void put_cpu_topology(struct section *section)
{
    put_list(section, "sibling sockets ");
    struct cursor *in = &section->in;
    struct section threads = *section;
    for (uint32_t left = cursor_u32(in); left && cursor_left(in); left--)
        feature_string(in);
    uint64_t cpus = section->header->cpus_available;
    struct cursor places = cursor_slice(in, cpus * 2 * sizeof(uint32_t));
    put_list(section, "sibling dies    ");
    put_list(&threads, "sibling threads ");
    for (uint32_t cpu = 0; cursor_left(&places); cpu++) {
        output_printf(section->out, "# CPU %u: Core ID %d, ", cpu, (int32_t)cursor_u32(&places));
        if (cursor_left(in))
            output_printf(section->out, "Die ID %d, ", (int32_t)cursor_u32(in));
        output_printf(section->out, "Socket ID %d\n", (int32_t)cursor_u32(&places));
    }
}

static void put_numa_topology(struct section *section)
{
    struct cursor *in = &section->in;
    for (uint32_t left = cursor_u32(in); left && cursor_left(in); left--) {
        uint32_t node = cursor_u32(in);
        uint64_t total = cursor_u64(in);
        output_printf(section->out,
                      "# node%u meminfo  : total = %" PRIu64 " kB, free = %" PRIu64
                      " kB\n# node%u cpu list : ",
                      node, total, cursor_u64(in), node);
        put_string(section);
        output_char(section->out, '\n');
    }
}

static void put_pmu_mappings(struct section *section)
{
    uint32_t count = cursor_u32(&section->in);
    output_string(section->out, count ? "# pmu mappings: " : "# pmu mappings: not available");
    for (uint32_t i = 0; i < count && cursor_left(&section->in); i++) {
        uint32_t type = cursor_u32(&section->in);
        output_string(section->out, i ? ", " : "");
        put_string(section);
        output_printf(section->out, " = %u", type);
    }
    output_char(section->out, '\n');
}

static void put_groups(struct section *section)
{
    struct event *const *events = section->header->events.items;
    size_t count = section->header->events.count;
    for (size_t i = 0; i < count; i++) {
        const char *group = events[events[i]->leader]->group_name;
        if (!group)
            continue;
        if (events[i]->leader == i) {
            output_string(section->out, "# group: ");
            output_printable(section->out, strcmp(group, "{anon_group}") != 0 ? group : "");
        }
        output_char(section->out, events[i]->leader == i ? '{' : ',');
        output_printable(section->out, events[i]->name);
        if (i + 1 == count || events[i + 1]->leader != events[i]->leader)
            output_string(section->out, "}\n");
    }
}

/* The next string, padded on the left, or on the right if `width` is negative. */
static void put_padded_string(struct section *section, int width)
{
    const char *text = feature_string(&section->in);
    size_t padding = (size_t)abs(width) - MIN(strlen(text), (size_t)abs(width));
    output_repeat(section->out, ' ', width > 0 ? padding : 0);
    output_printable(section->out, text);
    output_repeat(section->out, ' ', width < 0 ? padding : 0);
}

static void put_caches(struct section *section)
{
    struct cursor *in = &section->in;
    output_string(section->out, "# CPU cache info:\n");
    cursor_u32(in); /* the version */
    for (uint32_t left = cursor_u32(in); left && cursor_left(in); left--) {
        output_printf(section->out, "#  L%u ", cursor_u32(in));
        cursor_take(in, 3 * sizeof(uint32_t)); /* line size, sets and ways */
        put_padded_string(section, -16);
        put_padded_string(section, 8);
        output_string(section->out, " [");
        put_string(section);
        output_string(section->out, "]\n");
    }
}

static void put_sample_times(struct section *section)
{
    uint64_t first = cursor_u64(&section->in);
    uint64_t last = cursor_u64(&section->in);
    output_printf(section->out,
                  "# time of first sample : %" PRIu64 ".%06" PRIu64 "\n"
                  "# time of last sample : %" PRIu64 ".%06" PRIu64
                  "\n# sample duration : %10.3f ms\n",
                  first / NS_PER_SECOND, first % NS_PER_SECOND / 1000, last / NS_PER_SECOND,
                  last % NS_PER_SECOND / 1000, (double)(last - first) / NS_PER_MS);
}

/* The set bits of a bitmap, as "0-23,32-199". */
static void put_bit_ranges(struct cursor bitmap, struct output *out)
{
    const char *separator = "";
    uint64_t count = (uint64_t)cursor_left(&bitmap) * CHAR_BIT;
    uint64_t word = 0;
    for (uint64_t bit = 0, length = 0; bit <= count; bit++) {
        word = bit % 64 ? word >> 1 : cursor_u64(&bitmap);
        if (!(word & 1) && length) {
            output_printf(out, "%s%" PRIu64, separator, bit - length);
            if (length > 1)
                output_printf(out, "-%" PRIu64, bit - 1);
            separator = ",";
        }
        length = word & 1 ? length + 1 : 0;
    }
}

static void put_memory_topology(struct section *section)
{
    struct cursor *in = &section->in;
    cursor_u64(in); /* the version */
    uint64_t block_size = cursor_u64(in);
    uint64_t left = cursor_u64(in);
    output_printf(section->out, "# memory nodes (nr %" PRIu64 ", block size 0x%" PRIx64 "):\n",
                  left, block_size);
    for (; left && cursor_left(in); left--) {
        uint64_t node = cursor_u64(in);
        cursor_u64(in); /* the number of bits, which the bitmap repeats */
        struct cursor blocks = cursor_slice(in, ALIGN_UP(cursor_u64(in), 64) / CHAR_BIT);
        uint64_t count = 0;
        for (struct cursor words = blocks; cursor_left(&words);)
            count += (uint64_t)__builtin_popcountll(cursor_u64(&words));
        output_printf(section->out, "#  %3" PRIu64 " [", node);
        size_text(count * block_size, section->out);
        output_string(section->out, "]: ");
        put_bit_ranges(blocks, section->out);
        output_char(section->out, '\n');
    }
}

static void put_clock_resolution(struct section *section)
{
    output_printf(section->out, "# clockid frequency: %" PRIu64 " MHz\n",
                  cursor_u64(&section->in) * 1000);
}

static void put_compression(struct section *section)
{
    cursor_u32(&section->in); /* the version */
    bool zstd = cursor_u32(&section->in) == COMPRESSION_ZSTD;
    uint32_t level = cursor_u32(&section->in);
    output_printf(section->out, "# compressed : %s, level = %u, ratio = %u\n",
                  zstd ? "Zstd" : "Unknown", level, cursor_u32(&section->in));
}

static void put_capability_list(struct section *section)
{
    uint32_t count = cursor_u32(&section->in);
    output_string(section->out, count ? " pmu capabilities: " : " pmu capabilities: not available");
    for (uint32_t i = 0; i < count && cursor_left(&section->in); i++) {
        output_string(section->out, i ? ", " : "");
        put_string(section);
        output_char(section->out, '=');
        put_string(section);
    }
    output_char(section->out, '\n');
}

static void put_cpu_capabilities(struct section *section)
{
    output_string(section->out, "# cpu");
    put_capability_list(section);
}

static void put_pmu_capabilities(struct section *section)
{
    struct cursor *in = &section->in;
    for (uint32_t left = cursor_u32(in); left && cursor_left(in); left--) {
        struct section list = *section; /* the name comes after it */
        for (uint64_t strings = 2 * (uint64_t)cursor_u32(in); strings && cursor_left(in); strings--)
            feature_string(in);
        output_string(section->out, "# ");
        put_string(section);
        put_capability_list(&list);
    }
}

static void put_hybrid_topology(struct section *section)
{
    output_string(section->out, "# hybrid cpu system:\n");
    for (uint32_t left = cursor_u32(&section->in); left && cursor_left(&section->in); left--) {
        output_string(section->out, "# ");
        put_string(section);
        output_string(section->out, " cpu list : ");
        put_string(section);
        output_char(section->out, '\n');
    }
}

static void put_local_time(struct output *out, time_t seconds, bool numeric)
{
    struct tm parts;
    char text[64] = "unknown";
    if (localtime_r(&seconds, &parts))
        strftime(text, sizeof text, numeric ? "%F %T" : "%a %b %e %T %Y", &parts);
    output_string(out, text);
}

static void put_clock_data(struct section *section)
{
    static const char *const clocks[] = {[CLOCK_REALTIME] = "realtime",
                                         [CLOCK_MONOTONIC] = "monotonic",
                                         [CLOCK_MONOTONIC_RAW] = "monotonic_raw",
                                         [CLOCK_BOOTTIME] = "boottime",
                                         [CLOCK_TAI] = "tai"};
    cursor_u32(&section->in); /* the version */
    uint32_t id = cursor_u32(&section->in);
    const char *name = id < COUNT_OF(clocks) && clocks[id] ? clocks[id] : "(not found)";
    uint64_t wall = section->header->wall_clock_ns;
    uint64_t own = section->header->clock_ns;
    output_printf(section->out, "# clockid: %s (%u)\n# reference time: ", name, id);
    put_local_time(section->out, (time_t)(wall / NS_PER_SECOND), true);
    uint64_t microseconds = wall % NS_PER_SECOND / 1000;
    output_printf(section->out,
                  ".%06" PRIu64 " = %" PRIu64 ".%06" PRIu64 " (TOD) = %" PRIu64 ".%09" PRIu64
                  " (%s)\n",
                  microseconds, wall / NS_PER_SECOND, microseconds, own / NS_PER_SECOND,
                  own % NS_PER_SECOND, name);
}

static void put_elf_machine(struct section *section)
{
    output_printf(section->out, "# e_machine : %u\n", cursor_u32(&section->in));
    output_printf(section->out, "#   e_flags : %u\n", cursor_u32(&section->in));
}

static void put_cache_line_size(struct section *section)
{
    output_printf(section->out, "# cacheline size: %u\n", cursor_u32(&section->in));
}

/* A section is a labelled string, a fixed sentence, or has a function. */
static const struct {
    const char *label, *sentence;
    void (*put)(struct section *section);
    bool lengthy;
} wordings[FEATURE_PERF_END] = {
    [FEATURE_HOSTNAME] = {"hostname "},
    [FEATURE_OSRELEASE] = {"os release "},
    [FEATURE_VERSION] = {"perf version "},
    [FEATURE_ARCH] = {"arch "},
    [FEATURE_NRCPUS] = {.put = put_cpu_counts},
    [FEATURE_CPUDESC] = {"cpudesc "},
    [FEATURE_CPUID] = {"cpuid "},
    [FEATURE_TOTAL_MEM] = {.put = put_memory},
    [FEATURE_CMDLINE] = {.put = put_command_line},
    [FEATURE_EVENT_DESC] = {.put = put_events},
    [FEATURE_CPU_TOPOLOGY] = {.put = put_cpu_topology, .lengthy = true},
    [FEATURE_NUMA_TOPOLOGY] = {.put = put_numa_topology, .lengthy = true},
    [FEATURE_BRANCH_STACK] = {.sentence = "contains samples with branch stack"},
    [FEATURE_PMU_MAPPINGS] = {.put = put_pmu_mappings},
    [FEATURE_GROUP_DESC] = {.put = put_groups},
    [FEATURE_AUXTRACE] = {.sentence = "contains AUX area data (e.g. instruction trace)"},
    [FEATURE_STAT] = {.sentence = "contains stat data"},
    [FEATURE_CACHE] = {.put = put_caches, .lengthy = true},
    [FEATURE_SAMPLE_TIME] = {.put = put_sample_times},
    [FEATURE_MEM_TOPOLOGY] = {.put = put_memory_topology, .lengthy = true},
    [FEATURE_CLOCKID] = {.put = put_clock_resolution},
    [FEATURE_COMPRESSED] = {.put = put_compression},
    [FEATURE_CPU_PMU_CAPS] = {.put = put_cpu_capabilities},
    [FEATURE_CLOCK_DATA] = {.put = put_clock_data},
    [FEATURE_HYBRID_TOPOLOGY] = {.put = put_hybrid_topology, .lengthy = true},
    [FEATURE_PMU_CAPS] = {.put = put_pmu_capabilities},
    [FEATURE_CPU_DOMAIN_INFO] = {.sentence = "contains the scheduler's CPU domains"},
    [FEATURE_E_MACHINE] = {.put = put_elf_machine},
    [FEATURE_CLN_SIZE] = {.put = put_cache_line_size},
};

static void put_feature(const struct recording_header *header, uint32_t id, bool all,
                        struct output *out)
{
    struct bytes contents = header_feature(header, id);
    /* The events are known from their attrs, with or without their section. */
    if (!contents.data && id != FEATURE_EVENT_DESC)
        return;
    struct section section = {header, cursor_over(contents.data, contents.size), out};
    section.in.swapped = header->storage.swapped;
    if (wordings[id].lengthy && !all)
        output_printf(out, "# %s info available, use -I to display\n", feature_name(id));
    else if (wordings[id].label)
        put_line(out, wordings[id].label, feature_string(&section.in));
    else if (wordings[id].sentence)
        output_printf(out, "# %s\n", wordings[id].sentence);
    else if (wordings[id].put)
        wordings[id].put(&section);
}

void header_text(const struct recording_header *header, bool all, struct output *out)
{
    const struct recording_storage *storage = &header->storage;
    output_string(out, "# ========\n# captured on    : ");
    put_local_time(out, (time_t)storage->modified, false);
    output_printf(out,
                  "\n# header version : %d\n# data offset    : %" PRIu64
                  "\n# data size      : %" PRIu64 "\n# feat offset    : %" PRIu64 "\n",
                  !storage->first_version, storage->data_offset, storage->data_size,
                  storage->data_offset + storage->data_size);
    for (uint32_t id = 1; id < FEATURE_PERF_END; id++)
        put_feature(header, id, all, out);
    if (header->evidence.size)
        output_printf(out, "# evidence : %zu bytes of names that travel with the recording\n",
                      header->evidence.size);
    if (!storage->pipe_format) {
        output_string(out, "# missing features: ");
        /* A file from before the newest features does not miss them. */
        for (uint32_t id = 1; id < FEATURE_CPU_DOMAIN_INFO; id++)
            if (!header_feature(header, id).data)
                output_printf(out, "%s ", feature_name(id));
        output_char(out, '\n');
    }
    output_string(out, "# ========\n#\n");
}
