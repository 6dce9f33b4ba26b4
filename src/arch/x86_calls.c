#include "arch/x86_calls.h"

#include <Zydis/Zydis.h>

enum { WORD = sizeof(uint64_t), CALL_SIZE_MIN = 2, CALL_SIZE_MAX = 7 };

/* Decodes the instruction at `at`, and its operands unless `operands` is NULL. */
static bool decode(struct bytes code, size_t at, ZydisDecodedInstruction *instruction,
                   ZydisDecodedOperand *operands)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    const uint8_t *start = code.data + at;
    size_t size = code.size - at;
    return ZYAN_SUCCESS(
        operands ? ZydisDecoderDecodeFull(&decoder, start, size, instruction, operands)
                 : ZydisDecoderDecodeInstruction(&decoder, NULL, start, size, instruction));
}

enum x86_run x86_run_of(struct bytes code)
{
    for (size_t at = 0; at < code.size;) {
        ZydisDecodedInstruction instruction;
        if (!decode(code, at, &instruction, NULL))
            return X86_RUN_OTHER;
        at += instruction.length;
        if (instruction.mnemonic == ZYDIS_MNEMONIC_JMP)
            return X86_RUN_TO_JUMP;
        if (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
            return instruction.mnemonic == ZYDIS_MNEMONIC_CALL && at == code.size ? X86_RUN_TO_CALL
                                                                                  : X86_RUN_OTHER;
    }
    return X86_RUN_STRAIGHT;
}

bool x86_ends_with_call(struct bytes code)
{
    /* A prefix changes nothing here, so the search is for the opcode. */
    for (size_t size = CALL_SIZE_MIN; size <= MIN(code.size, CALL_SIZE_MAX); size++) {
        const uint8_t *start = code.data + code.size - size;
        if ((*start == 0xe8 || (*start == 0xff && (start[1] >> 3 & 7) == 2)) &&
            x86_run_of((struct bytes){start, size}) == X86_RUN_TO_CALL)
            return true;
    }
    return false;
}

bool x86_successors_of(struct bytes code, struct x86_successors *out)
{
    ZydisDecodedInstruction instruction;
    if (!decode(code, 0, &instruction, NULL) || instruction.mnemonic == ZYDIS_MNEMONIC_RET)
        return false;
    bool is_jump = instruction.mnemonic == ZYDIS_MNEMONIC_JMP;
    out->target = (int64_t)(instruction.length + instruction.raw.imm[0].value.u);
    out->next = is_jump ? out->target : instruction.length;
    out->may_branch = instruction.meta.category == ZYDIS_CATEGORY_COND_BR;
    return !is_jump || instruction.raw.imm[0].is_relative;
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static void save_fp(struct x86_stack_effect *effect, int64_t slot)
{
    effect->saved_fp = effect->has_saved_fp ? effect->saved_fp : slot;
    effect->has_saved_fp = true;
}

bool x86_stack_effect_of(struct bytes code, struct x86_stack_effect *out)
{
    *out = (struct x86_stack_effect){0};
    ZydisDecodedInstruction instruction;
    for (size_t at = 0; at < code.size; at += instruction.length) {
        ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
        if (!decode(code, at, &instruction, operands))
            return false;
        const ZydisDecodedOperand *first = &operands[0], *second = &operands[1];
        ZydisMnemonic mnemonic = instruction.mnemonic;
        bool is_move = mnemonic == ZYDIS_MNEMONIC_MOV;
        if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
            out->sp -= WORD;
            if (is_register(first, ZYDIS_REGISTER_RBP))
                save_fp(out, out->sp);
        } else if (mnemonic == ZYDIS_MNEMONIC_POP || mnemonic == ZYDIS_MNEMONIC_LEAVE) {
            out->sp = (mnemonic == ZYDIS_MNEMONIC_POP ? out->sp : out->saved_fp) + WORD;
            out->has_saved_fp &= out->saved_fp >= out->sp;
        } else if (is_move && first->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                   first->mem.base == ZYDIS_REGISTER_RSP &&
                   is_register(second, ZYDIS_REGISTER_RBP)) {
            save_fp(out, out->sp + first->mem.disp.value);
        } else if (!is_register(first, ZYDIS_REGISTER_RSP) ||
                   !(first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)) {
            continue;
        } else if (is_move && is_register(second, ZYDIS_REGISTER_RBP) && out->has_saved_fp) {
            out->sp = out->saved_fp;
        } else if (second->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                   (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)) {
            out->sp += mnemonic == ZYDIS_MNEMONIC_ADD ? second->imm.value.s : -second->imm.value.s;
        } else {
            return false;
        }
    }
    return true;
}
