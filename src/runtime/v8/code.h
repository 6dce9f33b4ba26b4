/* Reads V8's compiled code and bytecode, and maps their offsets to source positions. */
#pragma once

#include "runtime/v8/functions.h"

enum v8_tier {
    V8_STUB, /* This is code of any other kind. */
    V8_REGEXP,
    V8_BASELINE,
    V8_MAGLEV,
    V8_TURBOFAN,
};

struct v8_code {
    uint64_t start; /* This is the address of the first instruction. */
    uint32_t size;
    enum v8_tier tier;
    uint64_t data;      /* This is baseline code's bytecode, or the deoptimisation data. */
    uint64_t positions; /* It maps instructions to bytecode for baseline code, or else to source. */
};

/* Returns false unless the instructions of a code object start at `start`. */
bool v8_code_read(const struct v8_heap *heap, uint64_t start, struct v8_code *out);
/* Finds the nearest code object that starts at or below `address`. It may end below it. */
bool v8_code_find(const struct v8_heap *heap, uint64_t address, struct v8_code *out);

/* Appends the frames at an offset in optimised code, innermost first; none if it cannot be read. */
struct error *v8_optimised_frames(struct v8_functions *functions, const struct v8_code *code,
                                  uint32_t offset, u64_vec *frames);
/* Gives the offset of the bytecode behind an offset in baseline code, or -1 in the prologue. */
struct error *v8_baseline_offset(const struct v8_heap *heap, const struct v8_code *code,
                                 uint64_t bytecode, uint32_t offset, int32_t *bytecode_offset);
/* Gives the position of an offset in bytecode, as v8_function_frame takes it. */
struct error *v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int32_t offset,
                                   int32_t *position);
