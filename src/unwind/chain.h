/* Unwinding at the time of recording: from a sample's stack bytes to an ordinary call chain. */
#pragma once

#include "unwind/provider.h"
#include "unwind/stack.h"

/*
 * Replaces `addresses` with the sample's user frames, innermost first, each caller as its return
 * address. There are none if the sample has no user registers. `provider` may be NULL.
 */
struct error *chain_unwind(struct resolver *resolver, const struct sample *sample,
                           const struct moment *moment, const struct frame_provider *provider,
                           u64_vec *addresses, enum stack_end *end);

/*
 * Appends those frames to the kernel's part of a chain. `end` is kept as that many
 * PERF_CONTEXT_USER markers after the last frame, which perf skips.
 */
struct error *chain_append_user_frames(u64_vec *chain, const u64_vec *addresses,
                                       enum stack_end end);
