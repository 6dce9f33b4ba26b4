/* What optimised code records at its calls, so that V8 can collect garbage and deoptimise there. */
#pragma once

#include "runtime/v8/code.h"

struct v8_safepoint {
    uint32_t return_offset; /* This is 0 if no call was found. */
    int32_t deopt_index;    /* This is -1 if the code cannot be deoptimised at the call. */
};

/*
 * Finds the call that returns to `offset`. In a frame that waits to be deoptimised, V8 has replaced
 * the return address with that of a trampoline, and this finds the call from that too.
 */
struct error *v8_find_safepoint(const struct v8_heap *heap, const struct v8_code *code,
                                uint32_t offset, struct v8_safepoint *out);

/*
 * Appends the interpreter frames that V8 would rebuild at a call, innermost first, or none if it
 * cannot be read. This serves V8 13.6, where Maglev's code has no source positions.
 */
struct error *v8_deopt_frames(struct v8_functions *functions, const struct v8_code *code,
                              int32_t deopt_index, u64_vec *frames);
