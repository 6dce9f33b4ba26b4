/* From a sample's user registers and stack bytes to frames. For this folder alone. */
#pragma once

#include "unwind/chain.h"

typedef VEC(struct frame) frame_vec;

/* One sample's stack while it is put together. */
struct walk {
    const struct sample *sample;
    const struct moment *moment;
    struct resolver *resolver;
    enum arch machine_arch;
    frame_vec *frames;
    size_t max_frames;
    const struct frame_provider *provider; /* It may be NULL. Its frames have no location. */
    const struct stack_source *source;     /* It may be NULL. */
    struct chain_extent *extent;           /* It may be NULL. */
};

/* Appends the user frames. `*end` stays as it is if the registers do not allow a start. */
struct error *unwind_user_stack(const struct walk *walk, enum stack_end *end);

/*
 * A chain of frame pointers skips the caller of a function that has no frame, or has none yet.
 * Gives that caller's return address, or 0 if none was skipped or the sample cannot tell. `next` is
 * the address that follows `leaf` in the chain, or 0.
 */
struct error *unwind_skipped_caller(const struct walk *walk, const struct frame *leaf,
                                    uint64_t next, uint64_t *return_address);
