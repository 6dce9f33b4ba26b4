/* Tries the runtime readers on a running process, with no sampling and no change to it. */
#pragma once

#include "machine/machine.h"
#include "perfdata/header.h"

/* Start with a zeroed one, which must not move afterwards. */
struct runtime_survey {
    struct recording_header header;
    struct naming_options naming;
    struct machine *machine; /* Its notices say which runtimes would not be read. */
    bool has_reader;
};

struct error *runtime_survey_run(struct runtime_survey *survey, int32_t pid);
void runtime_survey_cleanup(struct runtime_survey *survey);
