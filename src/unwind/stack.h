/*
 * A sample's call stack, from its call chain, its branch stack, or its registers and stack bytes.
 * A caller in a recorded chain is at its return address; an unwound one is one byte before it.
 */
#pragma once

#include "base/table.h"
#include "machine/machine.h"
#include "perfdata/sample.h"

enum { STACK_UNWOUND_MAX = 16384 };

enum frame_type {
    FRAME_INSTRUCTION, /* The thread was at this address, or was interrupted there. */
    FRAME_RETURN,      /* The address follows a call, whose function and line are the frame's. */
    FRAME_RUNTIME,     /* It is a function and line of a runtime; see runtime_functions.h. */
    FRAME_TRUNCATION,  /* It has no location, and stands for the callers that a cut stack lacks. */
};

struct frame {
    uint64_t address; /* This is virtual. */
    const struct location *location;
    /* The rest tell what the location would without a cache miss. */
    uint32_t location_id;
    uint8_t type;        /* It is an enum frame_type. */
    bool in_kernel;      /* It is so for a guest's code too. */
    bool is_of_function; /* The location is its function's first address, and stands for all. */
    bool is_stray;       /* It is a recorded user address with no name, in no executable mapping. */
    uint64_t offset;     /* With `is_of_function`, this is the offset of the address itself. */
};

/* Returns the frame of a location, whose virtual address is `address`. */
struct frame frame_at(const struct location *location, uint64_t address);

enum stack_end {
    STACK_AS_RECORDED, /* Nothing was unwound, so nothing is known of what is missing. */
    STACK_COMPLETE,
    STACK_CUT_NO_BYTES, /* It is deeper than the bytes that were recorded. */
    STACK_CUT_NO_RULE,  /* The last frame has no unwind information. */
    STACK_CUT_NO_FILE,  /* The last frame's file is missing or changed. */
    STACK_CUT_CORRUPT,
    STACK_CUT_LIMIT,
    STACK_CUT_ALTERNATE, /* A signal handler ran on another stack than the one it interrupted. */
    /* The values above are stored in recordings. Only stack_walk_checked gives those below. */
    STACK_CUT_NO_CODE,      /* Frame pointers led to an address that is not code. */
    STACK_CUT_KERNEL_LIMIT, /* The chain is as long as the kernel allows. */
    STACK_END_COUNT
};

struct stack {
    const struct frame *frames; /* The innermost is first. They last until the next walk. */
    uint32_t count;             /* It is 0 if the sample has no call stack. */
    enum stack_end end;
    struct span valid; /* At these times the recorded frames have these locations. */
};

/* A walker serves one thread. */
struct stack_walker;

struct error *stack_walker_new(struct machine *machine, struct resolver *resolver,
                               struct stack_walker **out);
void stack_walker_free(struct stack_walker *walker);
/* While `exact` is false, a frame's location may stand for its whole function. It starts true. */
void stack_walker_set_exact(struct stack_walker *walker, bool exact);

/* Gives the frames as perf would, with a recorded chain taken on trust. */
struct error *stack_walk(struct stack_walker *walker, const struct sample *sample,
                         const struct moment *moment, uint32_t max_frames, struct stack *out);

/*
 * Does the same, but ends a chain of frame pointers before its first caller that is not in code,
 * and marks it as cut. It marks one that has reached the kernel's limit too. An unwound stack stays
 * as it is.
 */
struct error *stack_walk_checked(struct stack_walker *walker, const struct sample *sample,
                                 const struct moment *moment, uint32_t max_frames,
                                 struct stack *out);

/*
 * Samples with the same key have the same frames after the first, at the times for which one of
 * their stacks is valid. This returns false if the stack rests on more than the call chain.
 */
bool stack_callers_key(const struct stack_walker *walker, const struct sample *sample,
                       const struct moment *moment, struct wide_hash *out);

/* Takes a sample that has a key. A precise sample's chain starts where the interrupt came. */
bool stack_starts_at_ip(const struct sample *sample);

bool event_has_stacks(const struct event *event);
/* Returns true if the samples hold registers and stack bytes in place of a user call chain. */
bool attr_needs_unwinding(const struct perf_event_attr *attr);
/* Returns true if the kernel made the user call chains, by following frame pointers. */
bool attr_has_kernel_chains(const struct perf_event_attr *attr);

/* Returns true if stacks are unwound, by the reader or by the recorder, which leaves this size. */
static inline bool attr_is_unwound(const struct perf_event_attr *attr)
{
    return attr->sample_stack_user != 0;
}

static inline bool stack_is_cut(enum stack_end end)
{
    return end > STACK_COMPLETE;
}

/* Returns a word such as "no-bytes". */
const char *stack_end_name(enum stack_end end);

/* Translates a PERF_RECORD_MISC_ mode. */
static inline enum privilege privilege_of(uint8_t cpumode)
{
    /* Samples alternate between the modes, so a branch would often be mispredicted. */
    bool is_user =
        (cpumode == PERF_RECORD_MISC_USER) | (cpumode == PERF_RECORD_MISC_CPUMODE_UNKNOWN);
    return (enum privilege)(PRIVILEGE_GUEST - 2 * is_user - (cpumode == PERF_RECORD_MISC_KERNEL));
}
