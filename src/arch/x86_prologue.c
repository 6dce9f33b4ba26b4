#include "arch/x86_prologue.h"

#include <Zydis/Zydis.h>

enum { INSTRUCTIONS_MAX = 4000, WORD = 8 };

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

bool x86_find_frame_size(struct bytes code, uint64_t *size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    bool has_frame = false, in_prologue = false;
    *size = 0;
    for (size_t at = 0, count = 0; at < code.size && count < INSTRUCTIONS_MAX;
         at += instruction.length, count++) {
        if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data + at, code.size - at,
                                                 &instruction, operands)))
            return false;
        ZydisMnemonic mnemonic = instruction.mnemonic;
        bool moves_sp =
            instruction.operand_count_visible == 2 && is_register(&operands[0], ZYDIS_REGISTER_RSP);
        bool by_constant = moves_sp && operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
        if (!has_frame) {
            has_frame = in_prologue = mnemonic == ZYDIS_MNEMONIC_MOV &&
                                      is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
                                      is_register(&operands[1], ZYDIS_REGISTER_RSP);
        } else if (moves_sp && (mnemonic == ZYDIS_MNEMONIC_AND ||
                                (mnemonic == ZYDIS_MNEMONIC_SUB && !by_constant))) {
            return false; /* It aligns its stack, or has an array of variable length. */
        } else if (in_prologue && mnemonic == ZYDIS_MNEMONIC_PUSH) {
            *size += WORD;
        } else if (in_prologue && by_constant && mnemonic != ZYDIS_MNEMONIC_CMP) {
            *size +=
                mnemonic == ZYDIS_MNEMONIC_SUB ? operands[1].imm.value.u : -operands[1].imm.value.u;
        } else if (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ||
                   mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
            in_prologue = false;
        }
    }
    return has_frame;
}
