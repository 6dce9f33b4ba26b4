/* The rule that leads from a location to its caller, worked out once for each location. */
#pragma once

#include "arch/arch.h"
#include "debuginfo/frame_rule.h"
#include "machine/attachment.h"

#include <stdatomic.h>

/* The values are stored in recordings. */
enum rule_origin {
    RULE_FROM_TABLE, /* .eh_frame or .debug_frame, or the kernel's layout of a signal frame */
    RULE_INFERRED,   /* It comes from the code or a runtime's record, and is checked first. */
    RULE_NONE,       /* Only the frame pointer may help. */
    RULE_NO_FILE,
    RULE_OUTERMOST, /* This is the first function of a thread. */
    RULE_NO_CALL,   /* No call precedes the return address: it was planted, as at a fiber's root. */
};

static inline bool origin_has_rule(enum rule_origin origin)
{
    return origin == RULE_FROM_TABLE || origin == RULE_INFERRED;
}

struct location_rule {
    enum rule_origin origin;
    struct frame_rule rule;
};

struct error *location_rule_find(const struct location *location, enum arch arch, bool is_caller,
                                 const struct location_rule **out);

/*
 * `is_caller` says that the location is the last byte of a call, as opposed to the first byte of
 * an instruction that was about to run. No location is both. Thread-safe.
 */
static inline struct error *location_rule(const struct location *location, enum arch arch,
                                          bool is_caller, const struct location_rule **out)
{
    *out = atomic_load_explicit(location_attachment(location, ATTACH_UNWIND), memory_order_acquire);
    return LIKELY(*out) ? NULL : location_rule_find(location, arch, is_caller, out);
}
