/* Unwinding at the time of recording: from a sample's stack bytes to an ordinary call chain. */
#pragma once

#include "unwind/provider.h"
#include "unwind/stack.h"

/* What the running process can add to a sample. Either may be NULL. */
struct chain_helpers {
    const struct frame_provider *provider;
    const struct stack_source *source;
};

/* How far unwinding went. */
struct chain_extent {
    enum stack_end end;
    uint64_t stack_address; /* This is where the sample's copy starts, or 0. */
    uint64_t needed_size;   /* The frames span so many bytes; if the copy ran out, UINT64_MAX. */
};

/*
 * Replaces `addresses` with the sample's user frames, innermost first, each caller as its return
 * address. There are none if the sample has no user registers.
 */
struct error *chain_unwind(struct resolver *resolver, const struct sample *sample,
                           const struct moment *moment, struct chain_helpers helpers,
                           u64_vec *addresses, struct chain_extent *extent);

/*
 * Replaces `chain` with the kernel frames of the sample's own chain, and then those user frames.
 * `end` is kept as that many PERF_CONTEXT_USER markers after the last frame, which perf skips.
 */
struct error *chain_encode(const struct sample *sample, const u64_vec *addresses,
                           enum stack_end end, u64_vec *chain);

/* Returns the index of the marker before the user frames of its chain, or else the chain's size. */
static inline uint32_t chain_user_start(const struct sample *sample)
{
    uint32_t index = 0;
    while (index < sample->callchain_size &&
           sample->callchain[index] != (uint64_t)PERF_CONTEXT_USER)
        index++;
    return index;
}
