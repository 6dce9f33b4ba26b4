/*
 * A sample's call stack, from its call chain, its branch stack, or its registers and stack bytes.
 * A caller in a recorded chain is at its return address; an unwound one is one byte before it.
 */
#pragma once

#include "base/table.h"
#include "machine/function_cache.h"
#include "machine/machine.h"
#include "perfdata/sample.h"

enum { STACK_UNWOUND_MAX = 16384 };

struct frame {
    uint64_t address; /* virtual */
    const struct location *location;
    uint32_t function_id; /* 1 + the location's id, if it stands for its whole function; else 0 */
    /* With a `function_id`, what the frame's own location would tell. */
    bool follows_call; /* in user code */
    uint64_t offset;
};

enum stack_end {
    STACK_AS_RECORDED, /* nothing was unwound, so nothing is known of what is missing */
    STACK_COMPLETE,
    STACK_CUT_NO_BYTES, /* it is deeper than the bytes that were recorded */
    STACK_CUT_NO_RULE,  /* the last frame has no unwind information */
    STACK_CUT_NO_FILE,  /* the last frame's file is missing or changed */
    STACK_CUT_CORRUPT,
    STACK_CUT_LIMIT,
    STACK_END_COUNT
};

struct stack {
    const struct frame *frames; /* innermost first; valid until the walker's next walk */
    uint32_t count;             /* 0 if the sample has no call stack */
    enum stack_end end;
    struct span valid; /* the times at which the recorded frames have these locations */
};

/* Serves one thread. */
struct stack_walker;

struct error *stack_walker_new(struct machine *machine, struct resolver *resolver,
                               struct stack_walker **out);
void stack_walker_free(struct stack_walker *walker);
/* Until it is given NULL, a frame's location may be the first address of its function. */
void stack_walker_use_functions(struct stack_walker *walker, struct function_cache *functions);

struct error *stack_walk(struct stack_walker *walker, const struct sample *sample,
                         const struct moment *moment, uint32_t max_frames, struct stack *out);

/*
 * Samples with the same key have the same frames after the first, at the times that one of their
 * stacks is `valid` for. False if this sample's stack rests on more than its call chain.
 */
bool stack_callers_key(const struct stack_walker *walker, const struct sample *sample,
                       const struct moment *moment, struct wide_hash *out);

/* Of one that has a key. With precise sampling, the chain starts where the interrupt came. */
bool stack_starts_at_ip(const struct sample *sample);

bool event_has_stacks(const struct event *event);
/* Whether its samples hold registers and stack bytes in place of a user call chain. */
bool attr_needs_unwinding(const struct perf_event_attr *attr);

static inline bool stack_is_cut(enum stack_end end)
{
    return end > STACK_COMPLETE;
}

/* "no-bytes" and so on. */
const char *stack_end_name(enum stack_end end);

/* Of a PERF_RECORD_MISC_ mode. */
static inline enum privilege privilege_of(uint8_t cpumode)
{
    if (cpumode == PERF_RECORD_MISC_USER || cpumode == PERF_RECORD_MISC_CPUMODE_UNKNOWN)
        return PRIVILEGE_USER;
    return cpumode == PERF_RECORD_MISC_KERNEL ? PRIVILEGE_KERNEL : PRIVILEGE_GUEST;
}
