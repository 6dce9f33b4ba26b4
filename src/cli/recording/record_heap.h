/* The command line's part of `--heap`. */
#pragma once

#include "cli/command.h"
#include "record/heap/heap_options.h"

/* Opens the target as subject_open does, but its command will start with the heap library. */
struct error *subject_open_with_heap(struct target *target, const struct target_options *options,
                                     const struct invocation *invocation, bool stdout_to_stderr,
                                     struct heap_options *heap);
