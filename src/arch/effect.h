/* What one instruction does to registers, memory and the flow of control, on any architecture. */
#pragma once

#include "arch/registers.h"

enum {
    GENERAL_REGISTERS = 33, /* every architecture's general registers are numbered below this */
    LOAD_BIAS = GENERAL_REGISTERS, /* as a base: the displacement is an address in the file */
};

enum extension { EXTEND_NONE, EXTEND_UNSIGNED_32, EXTEND_SIGNED_32 };

/* base + extension(index) * scale + displacement, with the values before the instruction. */
struct register_sum {
    int16_t base, index; /* or NO_REGISTER */
    uint8_t extension;
    int32_t scale;
    uint64_t displacement;
};

struct memory_use {
    uint16_t size; /* 0 if it varies */
    bool reads, writes, atomic;
    bool thread_relative; /* the thread pointer, which no sample holds, is added to the address */
};

enum control_transfer {
    CONTROL_NEXT,
    CONTROL_BRANCH,   /* to `target` if `condition` holds */
    CONTROL_JUMP,     /* to `target` */
    CONTROL_INDIRECT, /* to `jump_register`, or through memory */
    CONTROL_CALL,     /* or a system call: other code runs before the next instruction */
    CONTROL_STOP,
};

/* Below this are x86's condition codes, in which bit 0 negates. */
enum { CONDITION_UNKNOWN = 16, CONDITION_COUNT };

/* Of the low `size` bytes of a register with a constant. */
struct flag_test {
    int32_t constant;
    uint8_t number, size; /* a size of 0: there is none */
};

struct effect {
    uint64_t address, target;
    uint64_t written;               /* a bit for each register that may change */
    struct register_sum operand;    /* the address that `memory` uses */
    struct register_sum definition; /* the new value of `defined` */
    struct memory_use memory;
    struct flag_test comparison;            /* that sets the flags; only on x86-64 */
    int16_t defined, loaded, jump_register; /* or NO_REGISTER; `loaded` gets a word of memory */
    uint8_t length, control, condition;
    uint8_t zero_bits;      /* So many low bits are 0 in a result that no sum can express. */
    bool irregular;         /* it uses memory in a way that `operand` cannot express */
    bool repeats;           /* an interrupt can come in the middle of it */
    bool fuses;             /* it retires together with a branch that follows */
    bool is_thread_pointer; /* that is what it puts in the one register that it writes */
};

static inline bool effect_uses_memory(const struct effect *effect)
{
    return effect->memory.reads || effect->memory.writes;
}

static inline bool effect_falls_through(const struct effect *effect)
{
    return effect->control == CONTROL_NEXT || effect->control == CONTROL_BRANCH ||
           effect->control == CONTROL_CALL;
}

static inline struct register_sum sum_of(int base, uint64_t displacement)
{
    return (struct register_sum){.base = base, .index = NO_REGISTER, .displacement = displacement};
}

/* An instruction that does nothing. */
static inline struct effect effect_at(uint64_t address, unsigned length)
{
    return (struct effect){.address = address,
                           .length = length,
                           .condition = CONDITION_UNKNOWN,
                           .defined = NO_REGISTER,
                           .loaded = NO_REGISTER,
                           .jump_register = NO_REGISTER};
}

/* These decode the start of `code`. False if it is no instruction. */
bool effect_decode_x86_64(struct bytes code, uint64_t address, struct effect *out);
bool effect_decode_aarch64(struct bytes code, uint64_t address, struct effect *out);

/* The conditions that x86's flags register satisfies, a bit for each. */
uint32_t x86_conditions_met(uint64_t flags);
/* The same for the flags that comparing `value` leaves. */
uint32_t x86_conditions_after(const struct flag_test *comparison, uint64_t value);
