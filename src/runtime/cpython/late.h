/*
 * What can be proved of a sample's Python frames some milliseconds later. The frames themselves
 * have changed by then, unless the thread is blocked. But each call of the evaluation loop has a
 * pointer into the bytecode that it was running, and the sample has kept that.
 */
#pragma once

#include "runtime/cpython/codes.h"
#include "runtime/cpython/native.h"

/* A code object that every read has found at one place. */
struct known_code {
    uint64_t address, end; /* From 3.11, its bytecode lies within these. */
    uint64_t digest;
    uint64_t bytecode, size;
    uint64_t since;                       /* It names no earlier sample. */
    uint64_t last_read, allowance, named; /* See may_name. */
};

struct late_reader {
    struct walker *walker;
    struct runtime_names *names;
    clockid_t clock;
    unsigned instruction_register; /* See struct eval_loop. */
    /* The rest starts zeroed. */
    struct python_codes codes;
    VEC(struct known_code) known; /* They are in order, and do not overlap. */
};

void late_reader_cleanup(struct late_reader *late);

/* Gives the innermost Python frame of one call of the loop at `time`, or FRAME_UNPROVED. */
struct error *late_name_call(struct late_reader *late, const struct native_stack *stack,
                             const struct native_frame *call, uint64_t time, uint64_t *address);

/* Gives the frames of a thread that is blocked, if its stack is still the sample's. */
struct error *late_walk_blocked(struct late_reader *late, const struct native_stack *stack,
                                python_frame_vec *frames, bool *is_found);
