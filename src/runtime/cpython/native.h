/* What the unwinder showed of one sample's native frames. */
#pragma once

#include "base/vec.h"
#include "debuginfo/frame_state.h"
#include "runtime/cpython/eval_loop.h"

struct native_frame {
    size_t depth;       /* This is its index among the sample's user frames. */
    uint64_t sp, top;   /* It has the stack between these. */
    bool is_loop;       /* It is a call of the evaluation loop. */
    bool is_trampoline; /* It is one that -X perf made. */
    bool is_caller;
    uint64_t registers[SAVED_REGISTERS]; /* One that is unknown is 0. */
};

struct native_stack {
    VEC(struct native_frame) frames; /* The innermost is the first. */
    uint64_t pc;
    struct frame_state state; /* Only its copy of the stack is used. */
};

/* Returns the next call of the loop further out, or NULL. */
static inline const struct native_frame *native_outer_call(const struct native_stack *stack,
                                                           const struct native_frame *frame)
{
    while (++frame < stack->frames.items + stack->frames.count)
        if (frame->is_loop)
            return frame;
    return NULL;
}

/* No build's loop has a frame nearly as large. */
enum { LOOP_FRAME_SIZE_MAX = 2048, FRAME_WORDS_MAX = SAVED_REGISTERS + LOOP_FRAME_SIZE_MAX / 8 };

/* Gives a frame's registers and then the words of its stack, and returns their number. */
static inline size_t native_frame_words(const struct native_stack *stack,
                                        const struct native_frame *frame,
                                        uint64_t words[FRAME_WORDS_MAX])
{
    /* The return address and the caller's registers are at the top. */
    const uint64_t callers = (1 + SAVED_REGISTERS) * sizeof *words;
    size_t count = SAVED_REGISTERS;
    memcpy(words, frame->registers, sizeof frame->registers);
    for (uint64_t at = frame->sp; at + callers < frame->top && count < FRAME_WORDS_MAX;
         at += sizeof *words)
        count += frame_read(&stack->state, at, sizeof *words, &words[count]);
    return count;
}
