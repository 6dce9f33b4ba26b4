#include "capture/host_header.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/sort.h"
#include "capture/system_files.h"
#include "capture/tracepoints.h"
#include "perfdata/feature.h"
#include "perfdata/format.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

#define NODES "/sys/devices/system/node"

enum { LINE_SIZE = 256, CPU_LIST_SIZE = 4096, KIB = 1024 };

static struct error *add_events(struct host_header *host, const struct event_list *list)
{
    VEC_EACH (spec, &list->specs) {
        struct event *event = ARENA_NEW(&host->arena, struct event);
        TRY_ALLOC(event);
        *event = (struct event){.attr = spec->attr,
                                .name = spec->name,
                                .index = (uint32_t)host->header.events.count,
                                .leader = spec->leader,
                                .group_name = spec->group_name};
        TRY_ALLOC(VEC_PUSH(&host->header.events, event));
    }
    return NULL;
}

static struct error *add_ids(struct host_header *host, const struct counters *counters)
{
    AUTO(vec) VEC(struct keyed) by_event = {0};
    VEC_EACH (counter, &counters->open)
        TRY_ALLOC(VEC_PUSH(&by_event, (struct keyed){counter_listed_event(counter), counter->id}));
    uint64_t *ids = arena_array(&host->arena, by_event.count + 1, sizeof *ids);
    TRY_ALLOC(ids && sort_keyed(by_event.items, by_event.count));
    size_t next = 0;
    VEC_EACH (each, &host->header.events) {
        struct event *event = *each;
        event->ids = ids + next;
        for (; next < by_event.count && by_event.items[next].key == event->index; next++) {
            ids[next] = by_event.items[next].value;
            event->id_count++;
        }
    }
    return NULL;
}

/* NULL if the kernel gives none. Stops at the first CPU: each takes the kernel some time. */
static const char *describe_cpu(struct arena *arena)
{
    static const char label[] = "model name\t: ";
    FILE *cpus = fopen("/proc/cpuinfo", "re");
    const char *model = NULL;
    char line[LINE_SIZE];
    while (cpus && !model && fgets(line, sizeof line, cpus) && *line != '\n')
        if (strncmp(line, label, strlen(label)) == 0)
            model = arena_text(arena, line + strlen(label), strcspn(line, "\n") - strlen(label));
    if (cpus)
        fclose(cpus);
    return model;
}

static struct error *describe_machine(struct host_header *host)
{
    struct recording_header *header = &host->header;
    struct utsname *system = ARENA_NEW(&host->arena, struct utsname);
    TRY_ALLOC(system);
    if (uname(system) != 0)
        return error_errno(errno, "cannot name this machine");
    header->hostname = system->nodename;
    header->os_release = system->release;
    header->arch = system->machine;
    header->tool_version = "locus " LOCUS_VERSION;
    header->cpu_description = describe_cpu(&host->arena);
    header->cpus_online = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    header->cpus_available = (uint32_t)sysconf(_SC_NPROCESSORS_CONF);
    header->memory_kb = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / KIB;
    header->clock_ns = clock_ns(header->events.items[0]->attr.clockid);
    header->wall_clock_ns = clock_ns(CLOCK_REALTIME);
    return NULL;
}

static uint64_t kilobytes_after(const byte_vec *text, const char *label)
{
    const char *at = text->count ? strstr((const char *)text->items, label) : NULL;
    return at ? strtoull(at + strlen(label), NULL, 10) : 0;
}

static void describe_node(struct output *out, uint32_t node)
{
    char path[LINE_SIZE], cpus[CPU_LIST_SIZE] = "";
    /* A kernel without NUMA is one node. */
    if (!system_file_line(cpus, sizeof cpus, NODES "/node%u/cpulist", node) && node == 0)
        file_read_line("/sys/devices/system/cpu/online", cpus, sizeof cpus);
    AUTO(vec) byte_vec memory = {0};
    snprintf(path, sizeof path, NODES "/node%u/meminfo", node);
    error_free(file_read(path, SIZE_MAX, &memory));
    size_t padded = ALIGN_UP(strlen(cpus) + 1, sizeof(uint64_t));
    output_u32(out, node);
    output_u64(out, kilobytes_after(&memory, "MemTotal:"));
    output_u64(out, kilobytes_after(&memory, "MemFree:"));
    output_u32(out, (uint32_t)padded);
    output_padded(out, cpus, strlen(cpus), padded);
}

static struct error *describe_nodes(struct host_header *host)
{
    char online[CPU_LIST_SIZE];
    AUTO(vec) u32_vec nodes = {0};
    TRY(cpu_list_parse(file_read_line(NODES "/online", online, sizeof online) ? online : "0",
                       &nodes));
    struct output *out = &host->numa_topology;
    output_u32(out, (uint32_t)nodes.count);
    VEC_EACH (node, &nodes)
        describe_node(out, *node);
    TRY_ALLOC(output_text(out));
    struct feature feature = {FEATURE_NUMA_TOPOLOGY, {(const uint8_t *)out->data, out->size}};
    TRY_ALLOC(VEC_PUSH(&host->header.features, feature));
    return NULL;
}

struct error *host_header_build(struct host_header *out, const struct recorder_options *options,
                                const struct counters *counters)
{
    TRY(add_events(out, options->events));
    TRY(add_ids(out, counters));
    TRY(describe_machine(out));
    TRY(describe_nodes(out));
    for (char *const *word = options->command_line; word && *word; word++)
        TRY_ALLOC(VEC_PUSH(&out->header.command_line, *word));
    TRY(tracing_data_build(options->events, &out->tracing_data));
    out->header.tracing_data =
        (struct bytes){(const uint8_t *)out->tracing_data.data, out->tracing_data.size};
    return NULL;
}

void host_header_cleanup(struct host_header *host)
{
    vec_cleanup(&host->header.events);
    vec_cleanup(&host->header.build_ids);
    vec_cleanup(&host->header.command_line);
    vec_cleanup(&host->header.features);
    output_cleanup(&host->tracing_data);
    output_cleanup(&host->numa_topology);
    arena_cleanup(&host->arena);
}
