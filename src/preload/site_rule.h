/*
 * How to get from a call of malloc to the site that is worth naming, past wrappers such as
 * operator new. The recorder has the symbols and unwind tables, so it works out a rule for each
 * return address and shares it. The library then needs a few loads for each wrapper.
 */
#pragma once

#include "preload/protocol.h"

enum { SITE_ADDRESS_BITS = 48, SITE_HOPS_MAX = 16, SITE_FRAME_MAX = 2040, SITE_WORD = 8 };

/* A zeroed rule is an unknown one. */
union site_rule {
    struct {
        uint64_t pc : SITE_ADDRESS_BITS;
        uint64_t cfa_words : 8;   /* The CFA's offset, or 0 if the function is no wrapper. */
        uint64_t cfa_from_fp : 1; /* Otherwise the offset is from the stack pointer. */
        uint64_t fp_words : 7;    /* How far below the CFA the frame pointer is saved, or 0. */
    };
    uint64_t bits;
};

/* Returns the slot that holds the rule for `pc`, or else the one to put it in. */
static inline _Atomic uint64_t *site_rule_slot(struct heap_region *region, uint64_t pc)
{
    size_t first = pc * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HEAP_SITE_BITS);
    for (size_t i = 0; i < HEAP_SITE_PROBES; i++) {
        _Atomic uint64_t *slot = &region->sites[first ^ i];
        union site_rule rule = {.bits = atomic_load_explicit(slot, memory_order_relaxed)};
        if (LIKELY(rule.pc == pc || !rule.bits))
            return slot;
    }
    return &region->sites[first];
}

static inline union site_rule site_rule_find(struct heap_region *region, uint64_t pc)
{
    union site_rule rule = {
        .bits = atomic_load_explicit(site_rule_slot(region, pc), memory_order_relaxed)};
    return rule.pc == pc ? rule : (union site_rule){.bits = 0};
}

/* How far below the CFA the return address is. On aarch64 it follows the saved frame pointer. */
static inline uint64_t site_rule_return_words(union site_rule rule)
{
#ifdef __aarch64__
    return rule.fp_words - UINT64_C(1);
#else
    (void)rule;
    return 1;
#endif
}

/*
 * Moves a wrapper's frame to its caller's. `stack` holds `size` bytes from `frame->sp` on. It
 * returns false, and changes nothing, if the frame does not lie within them.
 */
static inline bool site_rule_step(union site_rule rule, const uint8_t *stack, size_t size,
                                  struct heap_frame *frame)
{
    uint64_t base = rule.cfa_from_fp ? frame->fp : frame->sp;
    uint64_t words = (base - frame->sp) / SITE_WORD + rule.cfa_words;
    uint64_t return_words = site_rule_return_words(rule);
    if (words > size / SITE_WORD || rule.fp_words > words || return_words - 1 >= words)
        return false;
    memcpy(&frame->pc, stack + (words - return_words) * SITE_WORD, SITE_WORD);
    frame->pc &= (UINT64_C(1) << SITE_ADDRESS_BITS) - 1; /* It may be signed. */
    if (rule.fp_words)
        memcpy(&frame->fp, stack + (words - rule.fp_words) * SITE_WORD, SITE_WORD);
    frame->sp += words * SITE_WORD;
    return true;
}
