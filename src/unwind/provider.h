/*
 * A frame provider knows frames that call-frame information does not describe, or describes only as
 * an interpreter's loop. The unwinder offers it each user frame in turn, the innermost first.
 */
#pragma once

#include "debuginfo/frame_state.h"
#include "machine/machine.h"
#include "perfdata/sample.h"

enum step_outcome {
    STEP_BY_RULES,  /* The unwinder finds the caller by its own means. This is the default. */
    STEP_TAKEN,     /* The provider has made `state` the caller's, with a return address as pc. */
    STEP_OUTERMOST, /* The frame has no caller, and the stack is whole. */
    STEP_NO_BYTES,  /* The caller lies beyond the copy of the stack. */
    STEP_FAILED,    /* The frame is the provider's, and its caller cannot be proved. */
};

struct provider_step {
    const struct sample *sample;
    const struct moment *moment;
    const struct location *location; /* This is of `pc`, or of the byte before in a caller. */
    uint64_t pc;                     /* In a caller, this is the return address. */
    bool is_caller;                  /* False for the sampled frame, and for an interrupted one. */
    size_t depth;                    /* So many user frames have been added before this one. */
    struct frame_state *state;       /* The registers of this frame, and the copy of the stack. */
    unsigned fp_column;

    /* The provider may append runtime addresses, innermost first. They replace the frame. */
    u64_vec *frames;
    bool is_hidden; /* The provider sets this to leave the frame out, with nothing in its place. */
    enum step_outcome outcome;
};

enum { SIGNAL_FRAME_SIZE_MAX = 640 };

/* The start of what the kernel wrote on a signal handler's stack, up to the saved registers. */
struct signal_frame {
    uint64_t address;
    struct bytes bytes;
    uint64_t blocked_before; /* These signals were blocked when this one came. */
};

/* Supplies the stack that a signal interrupted, from `sp` on, or leaves `*out` empty. */
struct stack_source {
    struct error *(*read)(void *context, const struct sample *sample,
                          const struct signal_frame *frame, uint64_t sp, struct bytes *out);
    void *context;
};

struct frame_provider {
    struct error *(*step)(void *context, struct provider_step *step);
    void *context;
};
