#include "cli/filter_options.h"

#define FIELD(name) offsetof(struct filter_spec, name)

const struct option_spec filter_option_specs[] = {
    {'c', "comms", OPTION_STRING, FIELD(comms), "NAMES", "only these commands"},
    {0, "dsos", OPTION_STRING, FIELD(dsos), "NAMES", "only these objects"},
    {'S', "symbols", OPTION_STRING, FIELD(symbols), "NAMES", "only these functions"},
    {0, "pid", OPTION_STRING, FIELD(pids), "PIDS", "only these processes"},
    {0, "tid", OPTION_STRING, FIELD(tids), "TIDS", "only these threads"},
    {'C', "cpu", OPTION_STRING, FIELD(cpus), "CPUS", "only these CPUs, such as 0,2-3"},
    {0, "time", OPTION_STRING, FIELD(time), "RANGES",
     "only these times: START,STOP in seconds, 10%/2 or 0%-10%"},
    {0},
};
