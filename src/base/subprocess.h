/* Trying a library on untrusted input in a copy of this process, where a crash harms nothing. */
#pragma once

#include "base/macros.h"

/*
 * Runs steps `first` to `count` - 1 in order in a forked child, and returns the first that crashed
 * or took over `cpu_milliseconds`, or else `count`. Their effects are lost. If no child can be
 * made, all count as safe.
 */
size_t run_in_subprocess(size_t first, size_t count, unsigned cpu_milliseconds,
                         void (*step)(void *context, size_t index), void *context);
