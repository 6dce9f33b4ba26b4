/*
 * Call-frame rules: how to find the caller's registers at one address of a function. Registers go
 * by their DWARF numbers, which this file calls columns, as the standard does.
 */
#pragma once

#include "object/frame_entries.h"

enum {
    FRAME_COLUMNS = 33,    /* the integer registers and the pc of every supported architecture */
    FRAME_STATES_MAX = 16, /* nested DW_CFA_remember_state */
    FRAME_PROGRAM_MAX = 1 << 22, /* bytes of instructions in one entry */
};

/* The values are stored in recordings. */
enum value_rule_kind {
    VALUE_SAME,
    VALUE_UNDEFINED,
    VALUE_AT_OFFSET, /* in memory, at the CFA plus `offset` */
    VALUE_IS_OFFSET,
    VALUE_IN_REGISTER, /* `source` plus `offset` */
    VALUE_AT_EXPRESSION,
    VALUE_IS_EXPRESSION,
};

struct value_rule {
    uint8_t kind; /* enum value_rule_kind */
    uint8_t column;
    uint8_t source;
    uint32_t expression_size;
    union {
        int64_t offset;
        const uint8_t *expression;
    };
};

static inline bool value_rule_has_expression(const struct value_rule *rule)
{
    return rule->kind == VALUE_AT_EXPRESSION || rule->kind == VALUE_IS_EXPRESSION;
}

struct frame_rule {
    struct value_rule cfa;          /* VALUE_IN_REGISTER or VALUE_IS_EXPRESSION */
    const struct value_rule *saved; /* the registers that are not VALUE_SAME */
    /*
     * If it only loads 8-byte slots, the return address among them: how far below the CFA. Else 0.
     */
    uint32_t plain_depth;
    uint8_t saved_count;
    uint8_t return_column;
    bool signal_frame; /* the "caller" was interrupted, and made no call */
};

/* A rule with room for its registers. `rule.saved` points into it, so it must not be copied. */
struct frame_rule_buffer {
    struct frame_rule rule;
    struct value_rule saved[FRAME_COLUMNS];
};

/*
 * Runs the entry's instructions up to `address`. Returns false if they are damaged or not
 * understood.
 */
bool frame_rule_at(const struct frame_section *section, const struct frame_entry *entry,
                   uint64_t address, struct frame_rule_buffer *out);

/* What `plain_depth` may be set to. Leaving it 0 only makes steps slower. */
uint32_t frame_rule_plain_depth(const struct frame_rule *rule);

/* NULL if the register keeps its value. */
const struct value_rule *frame_rule_for(const struct frame_rule *rule, unsigned column);
