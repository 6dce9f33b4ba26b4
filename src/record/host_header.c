#include "record/host_header.h"

#include "base/clock.h"
#include "base/sort.h"
#include "events/topology.h"
#include "events/tracepoints.h"
#include "perfdata/format.h"

#include <errno.h>
#include <stdio.h>
#include <sys/utsname.h>

enum { LINE_SIZE = 256, KIB = 1024 };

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

static struct error *add_feature(struct host_header *host, uint32_t id, const struct output *out)
{
    struct feature feature = {id, {(const uint8_t *)out->data, out->size}};
    TRY_ALLOC(!out->failure && VEC_PUSH(&host->header.features, feature));
    return NULL;
}

static struct error *describe_topology(struct host_header *host)
{
    TRY(topology_describe_cpus(host->header.cpus_available, &host->cpu_topology));
    TRY(add_feature(host, FEATURE_CPU_TOPOLOGY, &host->cpu_topology));
    TRY(topology_describe_nodes(&host->numa_topology));
    return add_feature(host, FEATURE_NUMA_TOPOLOGY, &host->numa_topology);
}

struct error *host_header_build(struct host_header *out, const struct recorder_options *options,
                                const struct counters *counters)
{
    TRY(add_events(out, options->events));
    TRY(add_ids(out, counters));
    TRY(describe_machine(out));
    TRY(describe_topology(out));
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
    output_cleanup(&host->cpu_topology);
    output_cleanup(&host->numa_topology);
    arena_cleanup(&host->arena);
}

uint64_t slow_sampling_period(const struct recording_header *header)
{
    enum { SLOW_FREQUENCY_MAX = 50 };
    uint64_t highest = 1;
    VEC_EACH (event, &header->events)
        highest = MAX(highest, (*event)->attr.freq ? (*event)->attr.sample_freq : UINT64_MAX);
    return highest <= SLOW_FREQUENCY_MAX ? NS_PER_SECOND / highest : 0;
}
