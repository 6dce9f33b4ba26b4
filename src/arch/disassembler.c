#include "arch/disassembler.h"

#include "arch/other_decoder.h"

#include <Zydis/Zydis.h>
#include <stdio.h>
#include <string.h>

struct disassembler {
    enum arch arch;
    bool intel_syntax;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    struct other_decoder *other; /* NULL for x86 */
};

static void open_zydis(struct disassembler *disassembler)
{
    static const struct {
        ZydisFormatterProperty name;
        ZyanUPointer value;
    } properties[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    bool is_64 = disassembler->arch == ARCH_X86_64;
    ZydisDecoderInit(&disassembler->decoder,
                     is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
    ZydisFormatterInit(&disassembler->formatter, disassembler->intel_syntax
                                                     ? ZYDIS_FORMATTER_STYLE_INTEL
                                                     : ZYDIS_FORMATTER_STYLE_ATT);
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        ZydisFormatterSetProperty(&disassembler->formatter, properties[i].name,
                                  properties[i].value);
}

struct error *disassembler_new(enum arch arch, bool intel_syntax, struct disassembler **out)
{
    AUTO(disassembler) struct disassembler *disassembler = calloc(1, sizeof *disassembler);
    TRY_ALLOC(disassembler);
    disassembler->arch = arch;
    disassembler->intel_syntax = intel_syntax;
    if (arch == ARCH_X86_64 || arch == ARCH_I386)
        open_zydis(disassembler);
    else
        TRY(other_decoder_new(arch, &disassembler->other));
    *out = TAKE(disassembler);
    return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    other_decoder_free(disassembler->other);
    free(disassembler);
}

static enum instruction_flow x86_flow(ZydisInstructionCategory category)
{
    if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
        return FLOW_JUMP;
    if (category == ZYDIS_CATEGORY_CALL)
        return FLOW_CALL;
    return category == ZYDIS_CATEGORY_RET ? FLOW_RETURN : FLOW_NEXT;
}

static void find_x86_target(const ZydisDecodedInstruction *instruction,
                            const ZydisDecodedOperand *operands, uint64_t address,
                            struct instruction *out)
{
    for (unsigned i = 0; i < instruction->operand_count_visible && !out->has_target; i++) {
        const ZydisDecodedOperand *operand = &operands[i];
        bool is_data =
            operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP;
        if (is_data ||
            (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)) {
            out->has_target =
                ZYAN_SUCCESS(ZydisCalcAbsoluteAddress(instruction, operand, address, &out->target));
            out->target_is_data = is_data;
        }
    }
}

static void disassemble_x86(const struct disassembler *disassembler, struct bytes code,
                            uint64_t address, struct instruction *out)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[INSTRUCTION_TEXT_SIZE];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, code.data, code.size,
                                           &instruction, operands)))
        return;
    /* Zydis gives a long nop a second operand, which no assembler takes. */
    if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        instruction.operand_count_visible = MIN(instruction.operand_count_visible, 1);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&disassembler->formatter, &instruction,
                                                    operands, instruction.operand_count_visible,
                                                    text, sizeof text, address, NULL)))
        return;
    out->size = instruction.length;
    out->flow = x86_flow(instruction.meta.category);
    find_x86_target(&instruction, operands, address, out);

    /* Prefixes stay with the mnemonic. Zydis may leave out AT&T's mark of an indirect branch. */
    const char *mnemonic = strstr(text, ZydisMnemonicGetString(instruction.mnemonic)) ?: text;
    const char *end = mnemonic + strcspn(mnemonic, " "), *rest = end + strspn(end, " ");
    bool is_indirect = (out->flow == FLOW_CALL || out->flow == FLOW_JUMP) &&
                       operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    bool lacks_mark = is_indirect && !disassembler->intel_syntax && *rest != '*';
    snprintf(out->text, sizeof out->text, "%-*.*s%s%.160s", *rest ? MNEMONIC_WIDTH : 0,
             (int)MIN(rest - text, 24), text, lacks_mark ? "*" : "", rest);
}

void disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
                 struct instruction *out)
{
    *out = (struct instruction){.size = 1, .text = "(bad)"};
    if (disassembler->other)
        other_decoder_decode(disassembler->other, code, address, out);
    else
        disassemble_x86(disassembler, code, address, out);
}
