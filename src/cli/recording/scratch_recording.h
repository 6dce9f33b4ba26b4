/* For the commands that can record something, and then show it. */
#pragma once

#include "cli/commands/record.h"
#include "cli/input.h"

typedef struct error *recording_reader(struct invocation *invocation,
                                       const struct input_options *input);

/*
 * Records into `record->output` or, without one, into a temporary file, and calls `read` with
 * `input` leading there. A temporary file is kept only if it could not be read.
 */
struct error *record_and_read(struct invocation *invocation, const struct record_options *record,
                              const struct input_options *input, recording_reader *read);
