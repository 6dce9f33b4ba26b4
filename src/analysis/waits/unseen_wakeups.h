/*
 * Counters on single processes see no wake-up that comes from an interrupt, from another process,
 * or from a thread in its last moments. This recovers when such waits ended, and by whose exit.
 */
#pragma once

#include "analysis/waits/thread_states.h"

/* Moves time from blocked to runnable, until it agrees with the kernel's count of run delay. */
struct error *apply_run_delays(struct thread_life *thread);
/* Gives WOKEN_BY_EXIT to the waits that a thread's exit explains. */
struct error *infer_wakeups_by_exit(struct thread_states *states);
