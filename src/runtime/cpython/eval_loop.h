/* What the x86-64 code of CPython's evaluation loop, _PyEval_EvalFrameDefault, tells. */
#pragma once

#include "runtime/runtime.h"

#define EVAL_LOOP_NAME "_PyEval_EvalFrameDefault"

/* These are rbx, rbp and r12 to r15, in which the loop keeps what must outlast a call. */
enum { SAVED_REGISTERS = 6 };

struct eval_loop {
    /*
     * The compiler may have moved rarely run code into a second part. Addresses are the process's.
     */
    struct symbol parts[2];
    /* This saved register points to the next instruction. It is SAVED_REGISTERS if none does. */
    unsigned instruction_register;
};

struct error *eval_loop_find(const struct runtime_image *image, struct eval_loop *out);

static inline bool eval_loop_has(const struct eval_loop *loop, uint64_t pc)
{
    return pc - loop->parts[0].start < loop->parts[0].size ||
           pc - loop->parts[1].start < loop->parts[1].size;
}
