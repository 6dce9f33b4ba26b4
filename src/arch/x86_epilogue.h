/* The layout of an x86 frame, found by reading its code forward to the return. */
#pragma once

#include "arch/arch.h"

enum { X86_EPILOGUE_REGISTERS = 16 };

struct x86_epilogue {
    bool uses_frame_pointer; /* it restores the stack pointer from there; nothing below is set */
    int64_t return_offset;   /* of the return address, from the stack pointer */
    uint32_t popped;         /* a bit for each DWARF register */
    int64_t popped_from[X86_EPILOGUE_REGISTERS];
    bool returns_by_register; /* In V8's code, `return_column` may hold the return address. */
    uint8_t return_column;
};

/* Starts at `code.data[offset]` and stays inside `code`. False if no return can be reached. */
bool x86_find_epilogue(enum arch arch, struct bytes code, size_t offset, struct x86_epilogue *out);
/*
 * Does the same for V8's 64-bit code. That calls only from a frame, ends in jumps as well as in
 * returns, and lifts the return address off the stack to add or drop arguments.
 */
bool x86_find_v8_epilogue(struct bytes code, size_t offset, struct x86_epilogue *out);
