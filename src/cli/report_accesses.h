/* The short way to the usual `mem report`, whose rows are nearly as many as its samples. */
#pragma once

#include "cli/commands/report.h"
#include "cli/profile_input.h"

/* Whether the report is the plain text of measured accesses, under the default keys. */
bool is_usual_access_report(const struct report_options *options, const struct profile_input *input,
                            const struct display *display);
struct error *print_usual_access_report(const struct profile_input *input,
                                        const struct display *display, const struct notes *notes);
