/* Goes on with the kernel's frame-pointer chain where the copy of the stack ends. */
#pragma once

#include "unwind/rules.h"
#include "unwind/unwinder.h"

/* The last frame that the copy reached. */
struct last_frame {
    enum arch arch;
    const struct location_rule *rule;
    const struct frame_state *sampled, *state; /* These are the sample's registers, and its own. */
    unsigned fp_column;
    bool is_caller;
};

/*
 * Appends callers from the sample's own chain for as long as each function is known to keep a frame
 * pointer. `*end` is changed only if the chain reaches the root or the kernel's limit.
 */
struct error *follow_kernel_chain(const struct walk *walk, const struct last_frame *last,
                                  enum stack_end *end);
