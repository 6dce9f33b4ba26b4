#include "events/topology.h"

#include "base/file.h"
#include "events/system_files.h"
#include "events/target.h"
#include "perfdata/features/feature.h"
#include "perfdata/format.h"

#include <stdio.h>

#define TOPOLOGY_FILE "/sys/devices/system/cpu/cpu%u/topology/%s"
#define NODES "/sys/devices/system/node"

enum {
    PATH_SIZE = 256,
    NUMBER_SIZE = 32,
    CPU_LIST_SIZE = 4096,
    CPUS_MAX = 65536,
    NODES_MAX = 1024
};

enum topology_level { TOPOLOGY_SOCKET, TOPOLOGY_DIE, TOPOLOGY_CORE };

static const struct {
    const char *list, *id;
} level_files[] = {
    [TOPOLOGY_SOCKET] = {"core_siblings_list", "physical_package_id"},
    [TOPOLOGY_DIE] = {"die_cpus_list", "die_id"},
    [TOPOLOGY_CORE] = {"thread_siblings_list", "core_id"},
};

static int32_t topology_id(uint32_t cpu, enum topology_level level)
{
    char number[NUMBER_SIZE];
    if (!system_file_line(number, sizeof number, TOPOLOGY_FILE, cpu, level_files[level].id))
        return -1;
    return (int32_t)strtol(number, NULL, 10);
}

/* The CPUs, grouped by socket, die or core. */
struct level {
    enum topology_level which;
    uint32_t group_count;
    struct output lists;
    u32_vec ids; /* by CPU; -1 for one that is offline */
};

static void level_cleanup(struct level *level)
{
    output_cleanup(&level->lists);
    vec_cleanup(&level->ids);
}

/* Asks only the first CPU of each group, since a large machine has hundreds. */
static struct error *read_level(uint32_t cpu_count, struct level *level)
{
    AUTO(vec) byte_vec is_placed = {0};
    TRY_ALLOC(VEC_RESIZE(&is_placed, cpu_count) && VEC_RESIZE(&level->ids, cpu_count));
    VEC_EACH (id, &level->ids)
        *id = UINT32_MAX;
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        char list[CPU_LIST_SIZE];
        if (is_placed.items[cpu] || !system_file_line(list, sizeof list, TOPOLOGY_FILE, cpu,
                                                      level_files[level->which].list))
            continue;
        uint32_t id = (uint32_t)topology_id(cpu, level->which);
        AUTO(vec) u32_vec members = {0};
        TRY(error_if_fatal(cpu_list_parse(list, &members)));
        VEC_EACH (member, &members)
            if (*member < cpu_count) {
                is_placed.items[*member] = true;
                level->ids.items[*member] = id;
            }
        feature_put_string(&level->lists, list);
        level->group_count++;
    }
    TRY_ALLOC(!level->lists.failure);
    return NULL;
}

static void put_lists(struct output *out, const struct level *level)
{
    output_u32(out, level->group_count);
    output_bytes(out, level->lists.data, level->lists.size);
}

struct error *topology_describe_cpus(uint32_t cpu_count, struct output *out)
{
    AUTO(level) struct level sockets = {TOPOLOGY_SOCKET};
    AUTO(level) struct level cores = {TOPOLOGY_CORE};
    AUTO(level) struct level dies = {TOPOLOGY_DIE};
    TRY(read_level(cpu_count, &sockets));
    TRY(read_level(cpu_count, &cores));
    TRY(read_level(cpu_count, &dies));
    if (!sockets.group_count || !cores.group_count)
        return NULL;
    put_lists(out, &sockets);
    put_lists(out, &cores);
    for (uint32_t cpu = 0; cpu < cpu_count; cpu++) {
        output_u32(out, cores.ids.items[cpu]);
        output_u32(out, sockets.ids.items[cpu]);
    }
    /* Where the kernel knows no dies, a socket is one. A pipe's padding must not pass for them. */
    put_lists(out, dies.group_count ? &dies : &sockets);
    VEC_EACH (id, &dies.ids)
        output_u32(out, dies.group_count ? *id : 0);
    return NULL;
}

static uint64_t kilobytes_after(const byte_vec *text, const char *label)
{
    const char *at = text->count ? strstr((const char *)text->items, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static void describe_node(struct output *out, uint32_t node)
{
    char path[PATH_SIZE], cpus[CPU_LIST_SIZE] = "";
    /* A kernel without NUMA is one node. */
    if (!system_file_line(cpus, sizeof cpus, NODES "/node%u/cpulist", node) && node == 0)
        file_read_line("/sys/devices/system/cpu/online", cpus, sizeof cpus);
    AUTO(vec) byte_vec memory = {0};
    snprintf(path, sizeof path, NODES "/node%u/meminfo", node);
    error_free(file_read(path, SIZE_MAX, &memory));
    output_u32(out, node);
    output_u64(out, kilobytes_after(&memory, "MemTotal:"));
    output_u64(out, kilobytes_after(&memory, "MemFree:"));
    feature_put_string(out, cpus);
}

struct error *topology_describe_nodes(struct output *out)
{
    char online[CPU_LIST_SIZE];
    AUTO(vec) u32_vec nodes = {0};
    TRY(cpu_list_parse(file_read_line(NODES "/online", online, sizeof online) ? online : "0",
                       &nodes));
    output_u32(out, (uint32_t)nodes.count);
    VEC_EACH (node, &nodes)
        describe_node(out, *node);
    return NULL;
}

static struct cursor section_of(const struct recording_header *header, uint32_t id)
{
    struct bytes contents = header_feature(header, id);
    struct cursor in = cursor_over(contents.data, contents.size);
    in.swapped = header->storage.swapped;
    return in;
}

static void skip_lists(struct cursor *in)
{
    for (uint32_t left = cursor_u32(in); left && !in->overrun; left--)
        feature_string(in);
}

static uint32_t take_id(struct cursor *in)
{
    uint32_t id = cursor_u32(in);
    return id == UINT32_MAX ? 0 : id;
}

struct error *topology_read_places(const struct recording_header *header, cpu_place_vec *places)
{
    TRY_ALLOC(VEC_RESIZE(places, MIN(header->cpus_available, CPUS_MAX)));
    struct cursor in = section_of(header, FEATURE_CPU_TOPOLOGY);
    skip_lists(&in);
    skip_lists(&in);
    VEC_EACH (place, places) {
        place->core = take_id(&in);
        place->socket = take_id(&in);
    }
    skip_lists(&in);
    VEC_EACH (place, places)
        place->die = take_id(&in);

    in = section_of(header, FEATURE_NUMA_TOPOLOGY);
    uint32_t node_count = cursor_u32(&in);
    for (uint32_t left = MIN(node_count, NODES_MAX); left && !in.overrun; left--) {
        uint32_t node = cursor_u32(&in);
        cursor_take(&in, 2 * sizeof(uint64_t));
        AUTO(vec) u32_vec cpus = {0};
        TRY(error_if_fatal(cpu_list_parse(feature_string(&in), &cpus)));
        VEC_EACH (cpu, &cpus)
            if (*cpu < places->count)
                places->items[*cpu].node = node;
    }
    return NULL;
}
