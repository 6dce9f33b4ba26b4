/* Where a function's variables are at one instruction. The caller holds the debuginfo's mutex. */
#pragma once

#include "arch/registers.h"
#include "debuginfo/debuginfo.h"

/* As a local's `base`: the canonical frame address. */
enum { FRAME_ADDRESS = -2 };

struct local {
    const char *name; /* may be NULL */
    Dwarf_Die type;
    bool in_memory; /* it lies at base + offset; otherwise that sum is its value */
    int base;       /* a register */
    uint64_t offset;
};

typedef VEC(struct local) local_vec;

/* Replaces `locals` with those whose place is that simple, from the outermost scope inwards. */
struct error *locals_at(struct debuginfo *info, enum arch arch, uint64_t address,
                        local_vec *locals);
