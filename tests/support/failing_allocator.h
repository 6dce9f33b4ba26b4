/*
 * Makes one chosen allocation fail. The linker sends our own code's allocations here, but not those
 * of other libraries. For one thread. FAIL_ALLOCATION=N in the environment chooses it at start-up.
 */
#pragma once

/* How many succeed before the one that fails. Negative once it has, or if none is to. */
extern long allocations_left;
