/* Event syntax, and the smaller syntaxes of recording, against this machine's own events. */
#include "events/sampling.h"
#include "fuzz.h"
#include "record/proc_maps.h"

static struct error *add_probe(UNUSED void *context, const char *definition,
                               struct event_list *list)
{
    struct event_spec *spec = NULL;
    return event_list_add(list, definition, &(struct perf_event_attr){0}, &spec);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(heap) char *text = fuzz_string_of(data, size);
    /* A small directory stands in for tracefs, whose thousands of events would slow each run. */
    struct event_sources sources = {.tracefs = "/sys/bus/event_source/devices/msr",
                                    .add_probe = add_probe};
    AUTO(event_list) struct event_list list = {0};
    if (fuzz_ok(event_list_parse(&list, text, &sources)))
        for (size_t i = 0; i < list.specs.count; i++)
            if (list.specs.items[i].leader > i || !list.specs.items[i].name)
                abort();

    AUTO(vec) u32_vec cpus = {0};
    uint64_t branches = 0;
    fuzz_ok(cpu_list_parse(text, &cpus));
    fuzz_ok(branch_types_parse(text, &branches));
    fuzz_ok(call_graph_parse(text, &(struct call_graph){0}));
    proc_maps_parse_line(text, &(struct mmap_record){0});
    return 0;
}
