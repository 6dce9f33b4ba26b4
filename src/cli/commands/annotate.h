/* The part of `locus annotate` that `mem report --type` shares. */
#pragma once

#include "cli/input.h"
#include "session/filter.h"

/* Prints the type `wanted` with the samples of its fields, or every type if that is NULL. */
struct error *annotate_types(struct invocation *invocation, const struct input_options *input,
                             const struct filter_spec *chosen, const char *wanted,
                             double percent_limit);
