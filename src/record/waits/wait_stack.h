/* The call chain of a wait or of a waker, from a sample or from /proc. */
#pragma once

#include "record/stage.h"

/* It is one allocation. */
struct wait_stack {
    uint64_t ip;          /* This is in the program's own innermost frame, if it has one. */
    uint64_t address;     /* This is the first argument of the system call, if it may be a futex. */
    uint32_t futex_value; /* This is the third, unless the futex is private, as no join's is. */
    uint32_t flags;       /* They are for the sample's weight. */
    uint8_t cpumode;
    bool is_random; /* It was picked by count, so it may stand for others that have no stack. */
    /* A runtime's frames are named or not. While the thread is blocked, a gap can still be read. */
    bool has_runtime_frame, has_gap;
    uint64_t count, chain[];
};

/* Takes a sample of one of the events that have stacks. */
struct error *wait_stack_of_hit(struct stage_context *context, const struct hit *hit,
                                struct wait_stack **out);

static inline bool wait_stack_is_lacking(const struct wait_stack *stack)
{
    return !stack || stack->has_gap;
}

/* Takes the user frames of a later read during the same wait, if they have no gap. */
struct error *wait_stack_fill_gaps(struct wait_stack **stack, const struct wait_stack *later);

/* Zeroed is empty. It must not outlast the batch. */
struct blocked_reader {
    struct resolver *resolver;
    byte_vec stack;
};

/*
 * Reads the stack of a thread that is blocked now, without stopping it. `*out` is NULL if it is not
 * blocked, or may not be read. `event` is the one that it will be a sample of.
 */
struct error *wait_stack_of_blocked(struct blocked_reader *reader, struct stage_context *context,
                                    const struct event *event, struct target_thread thread,
                                    uint64_t time, struct wait_stack **out);
void blocked_reader_cleanup(struct blocked_reader *reader);
