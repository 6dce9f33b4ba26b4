/* The layout of an x86 frame, found by reading its code forward to the return. */
#pragma once

#include "arch/arch.h"

enum { X86_EPILOGUE_REGISTERS = 16 };

struct x86_epilogue {
    bool uses_frame_pointer; /* it restores the stack pointer from there; nothing below is set */
    int64_t return_offset;   /* of the return address, from the stack pointer */
    uint32_t popped;         /* a bit for each DWARF register */
    int64_t popped_from[X86_EPILOGUE_REGISTERS];
};

/* Starts at `code.data[offset]` and stays inside `code`. False if no return can be reached. */
bool x86_find_epilogue(enum arch arch, struct bytes code, size_t offset, struct x86_epilogue *out);
