#include "events/memory_events.h"

#include "events/system_files.h"

#include <inttypes.h>

/* IBS filters by latency in steps of 128 cycles. */
enum { IBS_LATENCY_STEP = 128, IBS_LATENCY_MAX = 2048, LINE_SIZE = 256 };

struct pmu {
    const char *sysfs, *name;
};

static bool read_file(const struct pmu *pmu, const char *file, char line[LINE_SIZE])
{
    return system_file_line(line, LINE_SIZE, "%s/bus/event_source/devices/%s/%s", pmu->sysfs,
                            pmu->name, file);
}

static bool has(const struct pmu *pmu, const char *file)
{
    char line[LINE_SIZE];
    return read_file(pmu, file, line);
}

/* A virtual machine may list the events and yet offer no precise sampling. */
static bool has_pebs(const struct pmu *pmu)
{
    char line[LINE_SIZE];
    return !read_file(pmu, "caps/max_precise", line) || strcmp(line, "0") != 0;
}

static const char *mode_of(const struct memory_request *request)
{
    return request->only_user ? "u" : request->only_kernel ? "k" : "";
}

static void start_event(struct output *events)
{
    output_string(events, events->size ? "," : "");
}

static void add_pebs(const struct pmu *pmu, const struct memory_request *request,
                     struct output *events)
{
    if (request->loads && has(pmu, "events/mem-loads")) {
        /* From Sapphire Rapids on, loads get their data source only behind this leader. */
        bool needs_leader = has(pmu, "events/mem-loads-aux");
        start_event(events);
        if (needs_leader)
            output_printf(events, "{%s/mem-loads-aux/%s,", pmu->name, mode_of(request));
        output_printf(events, "%s/mem-loads", pmu->name);
        if (has(pmu, "format/ldlat"))
            output_printf(events, ",ldlat=%" PRIu64, request->load_latency ?: LOAD_LATENCY_DEFAULT);
        output_printf(events, "/%sP%s", mode_of(request), needs_leader ? "}" : "");
    }
    if (request->stores && has(pmu, "events/mem-stores")) {
        start_event(events);
        output_printf(events, "%s/mem-stores/%sP", pmu->name, mode_of(request));
    }
}

/* IBS picks operations of any kind, so loads and stores cannot be asked for apart. */
static struct error *add_ibs(const struct pmu *pmu, const struct memory_request *request,
                             struct output *events)
{
    bool has_mode = *mode_of(request);
    if (has_mode && !has(pmu, "format/swfilt"))
        return error_new(ERROR_UNSUPPORTED,
                         "this kernel's IBS cannot tell user from kernel samples.\nLeave out "
                         "--all-user and --all-kernel, or sample a timer with --infer.");
    if (request->load_latency &&
        (!has(pmu, "format/ldlat") || request->load_latency % IBS_LATENCY_STEP ||
         request->load_latency > IBS_LATENCY_MAX))
        return error_new(ERROR_UNSUPPORTED,
                         "IBS cannot filter by a latency of %" PRIu64 " cycles.\nWhere it filters "
                         "at all, --ldlat is a multiple of %d up to %d.",
                         request->load_latency, IBS_LATENCY_STEP, IBS_LATENCY_MAX);
    output_printf(events, "%s/%s", pmu->name, has_mode ? "swfilt=1" : "");
    if (request->load_latency)
        output_printf(events, "%sldlat=%" PRIu64, has_mode ? "," : "", request->load_latency);
    output_printf(events, "/%s", mode_of(request));
    return NULL;
}

struct error *memory_events_choose(const char *sysfs, const struct memory_request *request,
                                   struct output *events)
{
    static const char *const core_pmus[] = {"cpu", "cpu_core", "cpu_atom"};
    struct pmu pmu = {sysfs ? sysfs : "/sys", "ibs_op"};
    if (has(&pmu, "type"))
        return add_ibs(&pmu, request, events);
    for (size_t i = 0; i < COUNT_OF(core_pmus); i++) {
        pmu.name = core_pmus[i];
        if (has_pebs(&pmu))
            add_pebs(&pmu, request, events);
    }
    return NULL;
}
