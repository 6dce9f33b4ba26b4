/* The options and the body of `locus report`, for `locus mem report` too. */
#pragma once

#include "cli/display_options.h"
#include "cli/filter_options.h"
#include "cli/input.h"

struct report_options {
    struct input_options input;
    struct display_options display;
    struct filter_spec filter;
    bool json, header, header_only, whole_header, stats, dump, tasks, mmaps;
};

/* These serve a command whose options are a `struct report_options`. */
extern const struct option_group report_option_groups[];
/* These are --json, --stats and so on. */
extern const struct option_spec report_other_option_specs[];

struct error *report_run(struct invocation *invocation);
