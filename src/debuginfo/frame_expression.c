/* The DWARF expressions that may stand in call-frame rules (DWARF 5, sections 2.5 and 6.4.2). */
#include "debuginfo/frame_state.h"

#include <dwarf.h>

struct evaluator {
    const struct frame_state *state;
    const uint8_t *start;
    struct cursor in;
    uint64_t stack[EXPRESSION_STACK_MAX];
    unsigned depth;
    enum frame_result failure; /* the first one sticks */
};

static void fail(struct evaluator *run, enum frame_result failure)
{
    if (!run->failure)
        run->failure = failure;
}

static void push(struct evaluator *run, uint64_t value)
{
    if (run->depth == EXPRESSION_STACK_MAX)
        fail(run, FRAME_BAD_RULE);
    else
        run->stack[run->depth++] = frame_word(run->state, value);
}

static uint64_t peek(struct evaluator *run, unsigned below_top)
{
    if (below_top < run->depth)
        return run->stack[run->depth - 1 - below_top];
    fail(run, FRAME_BAD_RULE);
    return 0;
}

static uint64_t pop(struct evaluator *run)
{
    uint64_t top = peek(run, 0);
    run->depth -= run->depth > 0;
    return top;
}

static int64_t as_signed(const struct evaluator *run, uint64_t value)
{
    return run->state->word_size == sizeof(int32_t) ? (int32_t)value : (int64_t)value;
}

static void push_register(struct evaluator *run, uint64_t column)
{
    uint64_t offset = (uint64_t)cursor_sleb(&run->in);
    if (frame_knows(run->state, column))
        push(run, run->state->values[column] + offset);
    else
        fail(run, FRAME_NO_REGISTER);
}

static void dereference(struct evaluator *run, size_t size)
{
    uint64_t address = pop(run), value = 0;
    if (size > sizeof value)
        fail(run, FRAME_BAD_RULE);
    else if (!frame_read(run->state, address, size, &value))
        fail(run, FRAME_NO_BYTES);
    push(run, value);
}

static void branch(struct evaluator *run, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&run->in);
    if (!taken)
        return;
    if (distance < run->start - run->in.at || distance > run->in.end - run->in.at)
        fail(run, FRAME_BAD_RULE);
    else
        run->in.at += distance;
}

/* Moves the top of the stack below the `count` - 1 values under it. */
static void rotate(struct evaluator *run, unsigned count)
{
    if (run->depth < count) {
        fail(run, FRAME_BAD_RULE);
        return;
    }
    uint64_t *first = &run->stack[run->depth - count], top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof top);
    *first = top;
}

static bool read_constant(struct cursor *in, uint8_t opcode, uint64_t *value)
{
    /* clang-format off */
    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31: *value = opcode - DW_OP_lit0; return true;
    case DW_OP_const1u: *value = cursor_u8(in); return true;
    case DW_OP_const1s: *value = (uint64_t)(int8_t)cursor_u8(in); return true;
    case DW_OP_const2u: *value = cursor_u16(in); return true;
    case DW_OP_const2s: *value = (uint64_t)(int16_t)cursor_u16(in); return true;
    case DW_OP_const4u: *value = cursor_u32(in); return true;
    case DW_OP_const4s: *value = (uint64_t)(int32_t)cursor_u32(in); return true;
    case DW_OP_const8u:
    case DW_OP_const8s: *value = cursor_u64(in); return true;
    case DW_OP_constu:
    case DW_OP_consts: *value = cursor_leb128(in, opcode == DW_OP_consts); return true;
    default: return false;
    }
    /* clang-format on */
}

static uint64_t combine(struct evaluator *run, uint8_t opcode, uint64_t a, uint64_t b)
{
    enum { BITS = 64 };
    int64_t signed_a = as_signed(run, a), signed_b = as_signed(run, b);
    if (!b && (opcode == DW_OP_div || opcode == DW_OP_mod)) {
        fail(run, FRAME_BAD_RULE);
        return 0;
    }
    /* clang-format off */
    switch (opcode) {
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_div: return signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod: return a % b;
    case DW_OP_shl: return b < BITS ? a << b : 0;
    case DW_OP_shr: return b < BITS ? a >> b : 0;
    case DW_OP_shra: return (uint64_t)(signed_a >> MIN(b, BITS - 1));
    case DW_OP_eq: return a == b;
    case DW_OP_ne: return a != b;
    case DW_OP_lt: return signed_a < signed_b;
    case DW_OP_le: return signed_a <= signed_b;
    case DW_OP_gt: return signed_a > signed_b;
    case DW_OP_ge: return signed_a >= signed_b;
    default: fail(run, FRAME_BAD_RULE); return 0;
    }
    /* clang-format on */
}

static void run_operation(struct evaluator *run, uint8_t opcode)
{
    uint64_t value = 0;
    /* clang-format off */
    switch (opcode) {
    case DW_OP_nop: break;
    case DW_OP_breg0 ... DW_OP_breg31: push_register(run, opcode - DW_OP_breg0); break;
    case DW_OP_bregx: push_register(run, cursor_uleb(&run->in)); break;
    case DW_OP_deref: dereference(run, run->state->word_size); break;
    case DW_OP_deref_size: dereference(run, cursor_u8(&run->in)); break;
    case DW_OP_dup: push(run, peek(run, 0)); break;
    case DW_OP_over: push(run, peek(run, 1)); break;
    case DW_OP_pick: push(run, peek(run, cursor_u8(&run->in))); break;
    case DW_OP_drop: pop(run); break;
    case DW_OP_swap: rotate(run, 2); break;
    case DW_OP_rot: rotate(run, 3); break;
    case DW_OP_skip: branch(run, true); break;
    case DW_OP_bra: branch(run, pop(run) != 0); break;
    case DW_OP_neg: push(run, -pop(run)); break;
    case DW_OP_not: push(run, ~pop(run)); break;
    case DW_OP_plus_uconst: push(run, pop(run) + cursor_uleb(&run->in)); break;
    /* clang-format on */
    case DW_OP_abs:
        value = pop(run);
        push(run, as_signed(run, value) < 0 ? -value : value);
        break;
    default:
        if (!read_constant(&run->in, opcode, &value)) {
            uint64_t second = pop(run);
            value = combine(run, opcode, pop(run), second);
        }
        push(run, value);
    }
}

enum frame_result frame_evaluate(const struct frame_state *state, struct bytes expression,
                                 const uint64_t *cfa, uint64_t *value)
{
    struct evaluator run = {.state = state, .in = cursor_over(expression.data, expression.size)};
    run.start = run.in.at;
    run.in.swapped = BYTE_ORDER != LITTLE_ENDIAN;
    if (cfa)
        push(&run, *cfa);
    for (unsigned steps = 0; cursor_left(&run.in) && !run.failure; steps++) {
        run_operation(&run, cursor_u8(&run.in));
        if (run.in.overrun || steps == EXPRESSION_STEPS_MAX)
            fail(&run, FRAME_BAD_RULE);
    }
    *value = pop(&run);
    return run.failure;
}
