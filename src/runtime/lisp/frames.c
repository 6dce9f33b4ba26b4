#include "runtime/lisp/frames.h"

#include "arch/x86_calls.h"

enum { WORD = sizeof(uint64_t), WINDOW = 32, ASSEMBLY_PUSHES_MAX = 3, CALLBACK_SIZE_MAX = 512 };

/* The instructions around an address. What cannot be read is zero. */
struct window {
    uint8_t before[WINDOW], after[WINDOW];
};

static struct window window_at(struct remote *memory, uint64_t pc)
{
    struct window window;
    if (!remote_read(memory, pc - WINDOW, window.before, WINDOW))
        memset(window.before, 0, WINDOW);
    if (!remote_read(memory, pc, window.after, WINDOW))
        memset(window.after, 0, WINDOW);
    return window;
}

#define STARTS_WITH(bytes, text) (!memcmp(bytes, text, sizeof(text) - 1))

static uint64_t stack_word(const struct frame_state *state, uint64_t address)
{
    uint64_t word = 0;
    frame_read(state, address, WORD, &word);
    return word;
}

/*
 * Returns to the address in `slot`. The caller's frame pointer is at `saved_fp`, unless that is 0.
 */
static enum step_outcome return_through(struct provider_step *step, uint64_t slot,
                                        uint64_t saved_fp)
{
    struct frame_state *state = step->state;
    uint64_t pc = 0, fp = state->values[step->fp_column];
    if (slot < state->values[state->sp_column])
        return STEP_FAILED;
    if (!frame_read(state, slot, WORD, &pc) ||
        (saved_fp && !frame_read(state, saved_fp, WORD, &fp)))
        return STEP_NO_BYTES;
    frame_set(state, state->pc_column, pc);
    frame_set(state, state->sp_column, slot + WORD);
    frame_set(state, step->fp_column, fp);
    return STEP_TAKEN;
}

/*
 * SBCL's caller makes the callee's frame: it stores %rbp there, points %rbp at it and calls. The
 * callee then pops the return address into the frame. This finds whether `pc` is after the move
 * to %rbp, and before the end of the call or, for a return address, at its end.
 */
static bool has_made_frame(const struct window *window, bool is_return)
{
    enum { MOVE_SIZE = 3 };
    for (size_t at = WINDOW - MOVE_SIZE; at; at--) {
        const uint8_t *move = window->before + at;
        if ((move[0] & ~1) == 0x48 && move[1] == 0x8b && (move[2] & ~7) == 0xe8)
            return x86_run_of((struct bytes){move, WINDOW - at}) ==
                   (is_return ? X86_RUN_TO_CALL : X86_RUN_STRAIGHT);
    }
    return false;
}

/* Generic functions and, in 2.2.9, the cells of global functions hold a jump, as does each link to
 * C. */
static bool is_in_trampoline(struct remote *memory, uint64_t pc)
{
    enum { FUNCALLABLE_INSTANCE = 0x3d, FDEFN = 0x5d, ALIGNMENT = 16 };
    struct window window = window_at(memory, pc);
    const uint8_t *header = window.before + WINDOW - ALIGNMENT - pc % ALIGNMENT;
    uint8_t nearest = pc % ALIGNMENT ? header[ALIGNMENT] : 0;
    bool is_in_object =
        *header == FUNCALLABLE_INSTANCE || nearest == FUNCALLABLE_INSTANCE || nearest == FDEFN;
    return is_in_object ? x86_run_of((struct bytes){window.after, ALIGNMENT}) == X86_RUN_TO_JUMP
                        : pc % WORD == 0 && STARTS_WITH(window.after, "\xff\x25");
}

/*
 * Returns the start of the vector of bytes that holds a callback's code, or 0 if `pc` is in none.
 */
static uint64_t callback_start(struct remote *memory, uint64_t pc)
{
    enum { BYTE_VECTOR = 0x9d, VECTOR_DATA = 2 * WORD };
    for (uint64_t header = pc / VECTOR_DATA * VECTOR_DATA - VECTOR_DATA;
         pc - header < CALLBACK_SIZE_MAX; header -= VECTOR_DATA) {
        bool ok = true;
        uint64_t length = remote_u64(memory, header + WORD, &ok) >> 1;
        if (remote_u64(memory, header, &ok) == BYTE_VECTOR && length < CALLBACK_SIZE_MAX)
            return pc - header - VECTOR_DATA < length ? header + VECTOR_DATA : 0;
    }
    return 0;
}

enum lisp_code_kind sbcl_stub_at(struct remote *memory, uint64_t pc)
{
    if (callback_start(memory, pc))
        return LISP_CALLBACK;
    return is_in_trampoline(memory, pc) ? LISP_TRAMPOLINE : LISP_UNKNOWN;
}

/*
 * A callback's code is straight, and keeps its arguments between its frame and its return address.
 */
static enum step_outcome step_callback(struct remote *memory, struct provider_step *step)
{
    uint8_t code[CALLBACK_SIZE_MAX];
    uint64_t start = callback_start(memory, step->pc);
    struct x86_stack_effect effect;
    if (!start || !remote_read(memory, start, code, step->pc - start) ||
        !x86_stack_effect_of((struct bytes){code, step->pc - start}, &effect))
        return STEP_FAILED;
    uint64_t slot = step->state->values[step->state->sp_column] - (uint64_t)effect.sp;
    return return_through(step, slot, effect.has_saved_fp ? slot + (uint64_t)effect.saved_fp : 0);
}

enum step_outcome sbcl_step(struct remote *memory, struct provider_step *step,
                            enum lisp_code_kind kind)
{
    const struct frame_state *state = step->state;
    uint64_t sp = state->values[state->sp_column], fp = state->values[step->fp_column];
    if (kind == LISP_CALLBACK)
        return step_callback(memory, step);
    if (step->is_caller)
        return return_through(step, fp + WORD, fp);
    struct window window = window_at(memory, step->pc);
    if (STARTS_WITH(window.after, "\x8f\x45\x08")) /* pop 8(%rbp) */
        return return_through(step, sp, fp);
    if (kind == LISP_FUNCTION) {
        /* Only the carry flag, which tells of multiple values, is set after the frame is left. */
        bool has_left = window.after[(window.after[0] & ~1) == 0xf8] == 0xc3;
        if (has_left)
            return return_through(step, sp, 0);
        if (has_made_frame(&window, false) && !frame_read(state, fp, WORD, &fp))
            return STEP_NO_BYTES;
        return return_through(step, fp + WORD, fp);
    }
    for (uint64_t slot = sp; slot < fp && slot <= sp + (uint64_t)ASSEMBLY_PUSHES_MAX * WORD;
         slot += WORD) {
        struct window caller = window_at(memory, stack_word(state, slot));
        if (x86_ends_with_call((struct bytes){caller.before, WINDOW}))
            return return_through(step, slot, has_made_frame(&caller, true) ? fp : 0);
    }
    return return_through(step, fp + WORD, fp);
}

/* Every return address in Clozure CL is at `lea function(%rip),%r13`. */
static bool is_ccl_return_address(struct remote *memory, uint64_t address)
{
    bool ok = true;
    return address % WORD == 4 && (remote_u32(memory, address, &ok) & 0xffffff) == 0x2d8d4c;
}

enum step_outcome ccl_step(struct remote *memory, struct provider_step *step,
                           enum lisp_code_kind kind UNUSED)
{
    const struct frame_state *state = step->state;
    uint64_t sp = state->values[state->sp_column], fp = state->values[step->fp_column];
    if (!step->is_caller && is_ccl_return_address(memory, stack_word(state, sp)))
        return return_through(step, sp, 0);
    if (!step->is_caller && STARTS_WITH(window_at(memory, step->pc).after, "\x48\x89\xe5"))
        fp = sp; /* mov %rsp,%rbp */
    /*
     * A call for multiple values returns to a routine of the kernel, with the real address above.
     */
    uint64_t slot = fp + WORD;
    if (!is_ccl_return_address(memory, stack_word(state, slot)) &&
        is_ccl_return_address(memory, stack_word(state, slot + WORD)))
        slot += WORD;
    return return_through(step, slot, fp);
}
