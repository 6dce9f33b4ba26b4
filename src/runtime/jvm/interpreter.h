/* How far the interpreter has got with its frame when it is sampled. */
#pragma once

#include "runtime/jvm/hotspot.h"

enum interpreter_phase {
    INTERPRETER_ENTERING,      /* It has not pushed the frame pointer. */
    INTERPRETER_PUSHED_FP,     /* It has, and has not yet changed it. */
    INTERPRETER_FILLING_FRAME, /* The frame may lack its first words. */
    INTERPRETER_RUNNING,
    INTERPRETER_LEFT,      /* The frame is gone, and the return address is on the stack. */
    INTERPRETER_RETURNING, /* The return address is in a register. */
};

struct interpreter_point {
    enum interpreter_phase phase;
    unsigned pc_column, sp_column; /* After it has left, these registers are for the caller. */
};

/* DWARF's numbers for the registers that HotSpot gives a meaning. */
enum { COLUMN_RAX = 0, COLUMN_RBX = 3, COLUMN_RDI = 5, COLUMN_R11 = 11, COLUMN_R13 = 13 };

struct interpreter_point interpreter_point_at(struct hotspot *jvm, uint64_t pc);
