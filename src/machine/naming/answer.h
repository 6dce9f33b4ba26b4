/* What the sources of names fill in, and what the machine then interns. */
#pragma once

#include "machine/process.h"
#include "object/jit.h"

/* A scope is the addresses and times, around those asked about, that have the same answer. */
struct scope {
    struct address_range addresses;
    struct span times;
};

static inline void scope_narrow(struct scope *scope, uint64_t start, uint64_t end)
{
    scope->addresses.start = MAX(scope->addresses.start, start);
    scope->addresses.end = MIN(scope->addresses.end, end);
}

/* An answer is what an address turned out to be, before it is interned. */
struct answer {
    const struct module *module;
    uint64_t offset, address;
    struct symbol symbol;
    const struct jit_code *code;
    enum reason reason;
};

/* Returns whether a source is asked only after the perf map. */
static inline bool is_guess(enum symbol_source source)
{
    return source == SOURCE_LABEL || source == SOURCE_UNWIND_ENTRY || source == SOURCE_JUMP_STUB;
}

static inline bool is_generated(enum symbol_source source)
{
    return source == SOURCE_PERF_MAP || source == SOURCE_JITDUMP;
}
