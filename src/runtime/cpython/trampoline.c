#include "runtime/cpython/trampoline.h"

enum { SIGNATURE_SIZE = 6, ENDBR_SIZE = 4, WORD = sizeof(uint64_t) };

/* Its frame is one word, from the end of its first instruction to the start of its last. */
struct trampoline {
    uint8_t signature[SIGNATURE_SIZE];
    int first_size, last_offset;
    bool saves_frame_pointer;
};

static const struct trampoline trampolines[] = {
    {{0x48, 0x83, 0xec, 0x08, 0xff, 0xd1}, 4, 10, false}, /* sub $8,%rsp; call *%rcx; add; ret */
    {{0x55, 0x48, 0x89, 0xe5, 0xff, 0xd1}, 1, 7, true},   /* push %rbp; mov; call *%rcx; pop; ret */
};

/* Finds how far the frame's pc is into such code. It may be at an endbr64 before it. */
static bool find_offset(struct remote *memory, const struct provider_step *step,
                        const struct trampoline *kind, int *offset)
{
    int last = step->is_caller ? SIGNATURE_SIZE : kind->last_offset;
    for (*offset = step->is_caller ? SIGNATURE_SIZE : -ENDBR_SIZE; *offset <= last; ++*offset) {
        uint8_t code[SIGNATURE_SIZE];
        if (remote_read(memory, step->pc - (uint64_t)*offset, code, sizeof code) &&
            !memcmp(code, kind->signature, sizeof code))
            return true;
    }
    return false;
}

static enum step_outcome leave(struct provider_step *step, const struct trampoline *kind,
                               int offset)
{
    struct frame_state *state = step->state;
    bool has_frame = offset >= kind->first_size && offset < kind->last_offset;
    uint64_t sp = state->values[state->sp_column], top = sp + (has_frame ? WORD : 0), fp = 0,
             pc = 0;
    if (!frame_read(state, sp, WORD, &fp) || !frame_read(state, top, WORD, &pc))
        return STEP_NO_BYTES;
    if (has_frame && kind->saves_frame_pointer)
        frame_set(state, step->fp_column, fp);
    frame_set(state, state->pc_column, pc);
    frame_set(state, state->sp_column, top + WORD);
    return STEP_TAKEN;
}

bool trampoline_step(struct remote *memory, const struct trampoline **seen,
                     struct provider_step *step)
{
    if (step->location->module->kind != MODULE_GENERATED)
        return false;
    /* The last samples of a process are read after it has ended. */
    uint8_t byte = 0;
    int offset = SIGNATURE_SIZE;
    bool is_found = *seen && step->is_caller && !remote_read(memory, step->pc, &byte, 1);
    for (size_t i = 0; i < COUNT_OF(trampolines) && !is_found; i++)
        if ((is_found = find_offset(memory, step, &trampolines[i], &offset)))
            *seen = &trampolines[i];
    if (is_found)
        step->outcome = leave(step, *seen, offset);
    return is_found;
}
