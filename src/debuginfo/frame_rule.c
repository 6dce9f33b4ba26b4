/* The interpreter of call-frame instructions (DWARF 5, section 6.4.2). */
#include "debuginfo/frame_rule.h"

#include <dwarf.h>

enum {
    PRIMARY_OPCODE_MASK = 0xc0,
    CFA_AARCH64_NEGATE_RA_STATE_WITH_PC = 0x2c,
};

struct row {
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct value_rule cfa_expression; /* VALUE_SAME while the two above hold */
    struct value_rule columns[FRAME_COLUMNS];
};

struct interpreter {
    const struct frame_section *section;
    const struct frame_entry *entry;
    struct cursor in;
    uint64_t location;
    struct row row, initial;
    unsigned depth;
    struct row remembered[FRAME_STATES_MAX];
};

static int64_t factored(const struct interpreter *run, uint64_t value)
{
    return (int64_t)(value * (uint64_t)run->entry->data_alignment);
}

static int64_t read_factored(struct interpreter *run, bool is_signed)
{
    return factored(run, cursor_leb128(&run->in, is_signed));
}

static struct value_rule read_expression(struct interpreter *run, enum value_rule_kind kind)
{
    struct cursor code = cursor_slice(&run->in, cursor_uleb(&run->in));
    return (struct value_rule){
        .kind = kind, .expression = code.at, .expression_size = (uint32_t)cursor_left(&code)};
}

static struct value_rule offset_rule(enum value_rule_kind kind, int64_t offset)
{
    return (struct value_rule){.kind = kind, .offset = offset};
}

static struct value_rule register_rule(uint64_t source, int64_t offset)
{
    if (source >= FRAME_COLUMNS)
        return (struct value_rule){.kind = VALUE_UNDEFINED};
    return (struct value_rule){.kind = VALUE_IN_REGISTER, .source = source, .offset = offset};
}

/* Rules for vector and other registers are read and dropped: no frame is found through them. */
static void set_column(struct interpreter *run, uint64_t column, struct value_rule rule)
{
    if (column < FRAME_COLUMNS)
        run->row.columns[column] = rule;
}

static void restore_column(struct interpreter *run, uint64_t column)
{
    if (column < FRAME_COLUMNS)
        run->row.columns[column] = run->initial.columns[column];
}

/* The instructions whose first operand is a register. False for any other. */
static bool run_column_instruction(struct interpreter *run, uint8_t opcode)
{
    uint64_t column = cursor_uleb(&run->in);
    struct value_rule rule = {.kind = VALUE_SAME};
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        rule = offset_rule(VALUE_AT_OFFSET, read_factored(run, opcode != DW_CFA_offset_extended));
        break;
    case DW_CFA_GNU_negative_offset_extended:
        rule = offset_rule(VALUE_AT_OFFSET, factored(run, -cursor_uleb(&run->in)));
        break;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        rule = offset_rule(VALUE_IS_OFFSET, read_factored(run, opcode != DW_CFA_val_offset));
        break;
    case DW_CFA_register:
        rule = register_rule(cursor_uleb(&run->in), 0);
        break;
    case DW_CFA_expression:
        rule = read_expression(run, VALUE_AT_EXPRESSION);
        break;
    case DW_CFA_val_expression:
        rule = read_expression(run, VALUE_IS_EXPRESSION);
        break;
    case DW_CFA_undefined:
        rule.kind = VALUE_UNDEFINED;
        break;
    case DW_CFA_same_value:
        break;
    case DW_CFA_restore_extended:
        restore_column(run, column);
        return true;
    default:
        return false;
    }
    set_column(run, column, rule);
    return true;
}

static void run_cfa_instruction(struct interpreter *run, uint8_t opcode)
{
    struct row *row = &run->row;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
        row->cfa_register = cursor_uleb(&run->in);
        row->cfa_expression.kind = VALUE_SAME;
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        row->cfa_offset = (int64_t)cursor_uleb(&run->in);
    else if (opcode != DW_CFA_def_cfa_register)
        row->cfa_offset = read_factored(run, true);
}

static void advance(struct interpreter *run, uint64_t delta)
{
    run->location += delta * run->entry->code_alignment;
}

static bool run_extended_instruction(struct interpreter *run, uint8_t opcode)
{
    switch (opcode) {
    case DW_CFA_nop:
    /* Whether the return address is signed does not matter: the unwinder always strips it. */
    case DW_CFA_AARCH64_negate_ra_state:
    case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb(&run->in);
        return true;
    case DW_CFA_set_loc:
        run->location = frame_section_pointer(run->section, &run->in, run->entry->pointer_encoding);
        return true;
    case DW_CFA_advance_loc1:
        advance(run, cursor_u8(&run->in));
        return true;
    case DW_CFA_advance_loc2:
        advance(run, cursor_u16(&run->in));
        return true;
    case DW_CFA_advance_loc4:
        advance(run, cursor_u32(&run->in));
        return true;
    case DW_CFA_remember_state:
        if (run->depth == FRAME_STATES_MAX)
            return false;
        run->remembered[run->depth++] = run->row;
        return true;
    case DW_CFA_restore_state:
        if (!run->depth)
            return false;
        run->row = run->remembered[--run->depth];
        return true;
    case DW_CFA_def_cfa_expression:
        run->row.cfa_expression = read_expression(run, VALUE_IS_EXPRESSION);
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        run_cfa_instruction(run, opcode);
        return true;
    default:
        return run_column_instruction(run, opcode);
    }
}

static bool run_until(struct interpreter *run, struct cursor instructions, uint64_t address)
{
    run->in = instructions;
    if (cursor_left(&run->in) > FRAME_PROGRAM_MAX)
        return false;
    while (cursor_left(&run->in) && run->location <= address) {
        uint8_t opcode = cursor_u8(&run->in);
        uint8_t operand = opcode & ~PRIMARY_OPCODE_MASK;
        switch (opcode & PRIMARY_OPCODE_MASK) {
        case DW_CFA_advance_loc:
            advance(run, operand);
            break;
        case DW_CFA_offset:
            set_column(run, operand, offset_rule(VALUE_AT_OFFSET, read_factored(run, false)));
            break;
        case DW_CFA_restore:
            restore_column(run, operand);
            break;
        default:
            if (!run_extended_instruction(run, opcode))
                return false;
        }
    }
    return !run->in.overrun;
}

uint32_t frame_rule_plain_depth(const struct frame_rule *rule)
{
    int64_t lowest = 0;
    for (unsigned i = 0; i < rule->saved_count; i++) {
        const struct value_rule *saved = &rule->saved[i];
        if (saved->kind != VALUE_AT_OFFSET || saved->offset > -(int64_t)sizeof(uint64_t) ||
            saved->offset < INT32_MIN)
            return 0;
        lowest = MIN(lowest, saved->offset);
    }
    bool is_plain =
        rule->cfa.kind == VALUE_IN_REGISTER && frame_rule_for(rule, rule->return_column);
    return is_plain ? (uint32_t)-lowest : 0;
}

bool frame_rule_at(const struct frame_section *section, const struct frame_entry *entry,
                   uint64_t address, struct frame_rule_buffer *out)
{
    struct interpreter run; /* `remembered` is large, and is written before it is read */
    memset(&run, 0, offsetof(struct interpreter, remembered));
    run.section = section;
    run.entry = entry;
    run.location = entry->start;
    run.row.cfa_register = FRAME_COLUMNS;
    if (entry->return_column >= FRAME_COLUMNS ||
        !run_until(&run, entry->initial_instructions, address))
        return false;
    run.initial = run.row;
    if (!run_until(&run, entry->instructions, address))
        return false;

    const struct row *row = &run.row;
    out->rule = (struct frame_rule){
        .cfa = row->cfa_expression.kind ? row->cfa_expression
                                        : register_rule(row->cfa_register, row->cfa_offset),
        .saved = out->saved,
        .return_column = entry->return_column,
        .signal_frame = entry->signal_frame,
    };
    for (unsigned column = 0; column < FRAME_COLUMNS; column++) {
        if (row->columns[column].kind == VALUE_SAME)
            continue;
        out->saved[out->rule.saved_count] = row->columns[column];
        out->saved[out->rule.saved_count++].column = column;
    }
    out->rule.plain_depth = frame_rule_plain_depth(&out->rule);
    return out->rule.cfa.kind != VALUE_UNDEFINED;
}

const struct value_rule *frame_rule_for(const struct frame_rule *rule, unsigned column)
{
    for (unsigned i = 0; i < rule->saved_count; i++)
        if (rule->saved[i].column == column)
            return &rule->saved[i];
    return NULL;
}
