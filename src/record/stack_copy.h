/*
 * How many bytes of stack the kernel copies with each sample that is to be unwound. The size of a
 * counter's copy is fixed, so such an event has a counter for a large copy and one for a small
 * copy. The large one runs at first, and whenever stacks are deep and the recorder keeps up.
 */
#pragma once

#include "events/counters.h"

/* Chooses both sizes for the events that sample at a frequency and were given no size. */
struct error *stack_copy_plan(struct event_list *events, const struct target *target,
                              uint32_t ring_pages);

/* Zeroed is the state at the start. Times are on CLOCK_MONOTONIC. */
struct stack_copy {
    uint64_t deep_stacks, losses; /* These were the counts at the last call. */
    uint64_t last_deep_at, small_until;
    unsigned returns, overloads; /* Each one lengthens the next wait. */
    bool must_confirm;
};

/* `deep_stacks` counts those that the small copy would cut, and `losses` what overload has cost. */
struct error *stack_copy_adapt(struct stack_copy *copy, struct counters *counters,
                               uint64_t deep_stacks, uint64_t losses, uint64_t now);
