#include "cli/filter_options.h"

#define FIELD(name) offsetof(struct filter_spec, name)

const struct option_spec filter_option_specs[] = {
    {'c', "comms", OPTION_STRING, FIELD(comms), "NAMES", "Only these commands"},
    {0, "dsos", OPTION_STRING, FIELD(dsos), "NAMES", "Only these objects"},
    {'S', "symbols", OPTION_STRING, FIELD(symbols), "NAMES", "Only these functions"},
    {0, "pid", OPTION_STRING, FIELD(pids), "PIDS", "Only these processes"},
    {0, "tid", OPTION_STRING, FIELD(tids), "TIDS", "Only these threads"},
    {'C', "cpu", OPTION_STRING, FIELD(cpus), "CPUS", "Only these CPUs, such as 0,2-3"},
    {0, "time", OPTION_STRING, FIELD(time), "RANGES",
     "Only these times: START,STOP in seconds, 10%/2 or 0%-10%"},
    {0},
};
