/* What the recorder does with a running thread's stack, where the kernel's copy falls short. */
#pragma once

#include "unwind/chain.h"

enum { PREPARED_THREADS = 512 };

/* It serves one thread of the recorder. Zeroed is empty. */
struct live_stacks {
    uint64_t prepared[PREPARED_THREADS]; /* These are hashes of the threads. */
    uint64_t last_touched;
    /* This is the stack that a signal handler left, and the signal frame that it belongs to. */
    byte_vec interrupted, signal_frame;
    int32_t interrupted_tid;
};

/*
 * The kernel's copy stops at the first page that is not present, such as an untouched part of a
 * large frame. Reading such a page maps the zero page there, so that later copies go past it.
 */
void live_stacks_prepare(struct live_stacks *stacks, const struct sample *sample,
                         const struct moment *moment, const struct chain_extent *extent);

/* Reads the stack that a handler on an alternate stack interrupted, if it provably is still. */
struct stack_source live_stacks_source(struct live_stacks *stacks);

void live_stacks_cleanup(struct live_stacks *stacks);
