/* Follows calls and frames in x86-64 code that has no unwind table, such as a runtime's own. */
#pragma once

#include "base/macros.h"

enum x86_run {
    X86_RUN_STRAIGHT, /* Whole instructions fill the code, and none of them branches. */
    X86_RUN_TO_CALL,  /* The first that branches is a call, and the code ends with it. */
    X86_RUN_TO_JUMP,  /* The first that branches is an unconditional jump. */
    X86_RUN_OTHER,
};

enum x86_run x86_run_of(struct bytes code);
/* Returns whether the last bytes of `code` can be read as a call, as before a return address. */
bool x86_ends_with_call(struct bytes code);

/* Where an instruction leads, as distances from its start. A call is taken to return. */
struct x86_successors {
    int64_t next;
    bool may_branch; /* A condition may lead to `target` instead. */
    int64_t target;
};

/* Decodes the start of `code`. Returns false at a return, an indirect jump or a bad byte. */
bool x86_successors_of(struct bytes code, struct x86_successors *out);

/* What a sequence of instructions does to the stack. Offsets are from the first stack pointer. */
struct x86_stack_effect {
    int64_t sp;
    bool has_saved_fp; /* %rbp is on the stack at `saved_fp`, and has not been restored. */
    int64_t saved_fp;
};

/* Runs through `code` in order, and takes no branch. Returns false if it loses track of %rsp. */
bool x86_stack_effect_of(struct bytes code, struct x86_stack_effect *out);
