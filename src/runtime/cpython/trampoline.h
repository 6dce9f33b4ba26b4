/*
 * With -X perf, a few generated instructions for each function call the evaluation loop. They have
 * no unwind table, and in most builds no frame pointer.
 */
#pragma once

#include "runtime/runtime.h"

struct trampoline;

/*
 * Takes the sampled frame, or a caller of the loop. If that is a trampoline, this steps to its
 * caller and returns true. `*seen` starts as NULL, and keeps the kind that the process uses.
 */
bool trampoline_step(struct remote *memory, const struct trampoline **seen,
                     struct provider_step *step);
