#include "arch/disassembler.h"

#include <Zydis/Zydis.h>
#include <capstone/capstone.h>
#include <stdio.h>
#include <string.h>

enum { MNEMONIC_WIDTH = 7, AARCH64_INSTRUCTION_SIZE = 4, S390X_ALIGNMENT = 2 };

struct disassembler {
    enum arch arch;
    bool intel_syntax;
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    csh capstone;
    cs_insn *decoded; /* NULL for x86 */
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

static struct error *open_capstone(struct disassembler *disassembler)
{
    enum arch arch = disassembler->arch;
    cs_err failure = CS_ERR_ARCH;
    if (arch == ARCH_AARCH64)
        failure = cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &disassembler->capstone);
    else if (arch == ARCH_S390X)
        failure = cs_open(CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN, &disassembler->capstone);
    TRY_ALLOC(failure != CS_ERR_MEM);
    if (failure)
        return error_new(ERROR_UNSUPPORTED, "%s code cannot be disassembled", arch_name(arch));
    cs_option(disassembler->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    TRY_ALLOC(disassembler->decoded = cs_malloc(disassembler->capstone));
    return NULL;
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
        TRY(open_capstone(disassembler));
    *out = TAKE(disassembler);
    return NULL;
}

void disassembler_free(struct disassembler *disassembler)
{
    if (!disassembler)
        return;
    if (disassembler->decoded)
        cs_free(disassembler->decoded, 1);
    if (disassembler->capstone)
        cs_close(&disassembler->capstone);
    free(disassembler);
}

static void set_text(struct instruction *out, const char *mnemonic, size_t length, const char *mark,
                     const char *operands)
{
    snprintf(out->text, sizeof out->text, "%-*.*s%s%.160s", *operands ? MNEMONIC_WIDTH : 0,
             (int)MIN(length + !!*operands, 24), mnemonic, mark, operands);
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

static bool disassemble_x86(const struct disassembler *disassembler, struct bytes code,
                            uint64_t address, struct instruction *out)
{
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    char text[INSTRUCTION_TEXT_SIZE];
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&disassembler->decoder, code.data, code.size,
                                           &instruction, operands)))
        return false;
    /* Zydis gives a long nop a second operand, which no assembler takes. */
    if (instruction.mnemonic == ZYDIS_MNEMONIC_NOP)
        instruction.operand_count_visible = MIN(instruction.operand_count_visible, 1);
    if (ZYAN_FAILED(ZydisFormatterFormatInstruction(&disassembler->formatter, &instruction,
                                                    operands, instruction.operand_count_visible,
                                                    text, sizeof text, address, NULL)))
        return false;
    out->size = instruction.length;
    out->flow = x86_flow(instruction.meta.category);
    find_x86_target(&instruction, operands, address, out);

    /* Prefixes stay with the mnemonic. Zydis may leave out AT&T's mark of an indirect branch. */
    const char *mnemonic = strstr(text, ZydisMnemonicGetString(instruction.mnemonic)) ?: text;
    const char *end = mnemonic + strcspn(mnemonic, " "), *rest = end + strspn(end, " ");
    bool is_indirect = (out->flow == FLOW_CALL || out->flow == FLOW_JUMP) &&
                       operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE;
    bool lacks_mark = is_indirect && !disassembler->intel_syntax && *rest != '*';
    set_text(out, text, (size_t)(end - text), lacks_mark ? "*" : "", rest);
    return true;
}

static void find_aarch64_flow(const cs_insn *decoded, struct instruction *out)
{
    switch (decoded->id) {
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        out->flow = FLOW_CALL;
        break;
    case ARM64_INS_RET:
        out->flow = FLOW_RETURN;
        return;
    case ARM64_INS_B:
    case ARM64_INS_BR:
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        out->flow = FLOW_JUMP;
        break;
    case ARM64_INS_ADR:
        out->target_is_data = true;
        break;
    default:
        return;
    }
    const cs_arm64 *detail = &decoded->detail->arm64;
    out->has_target =
        detail->op_count && detail->operands[detail->op_count - 1].type == ARM64_OP_IMM;
    if (out->has_target)
        out->target = (uint64_t)detail->operands[detail->op_count - 1].imm;
}

static bool disassemble_other(const struct disassembler *disassembler, struct bytes code,
                              uint64_t address, struct instruction *out)
{
    cs_insn *decoded = disassembler->decoded;
    if (!cs_disasm_iter(disassembler->capstone, &code.data, &code.size, &address, decoded))
        return false;
    out->size = (uint8_t)decoded->size;
    if (disassembler->arch == ARCH_AARCH64)
        find_aarch64_flow(decoded, out);
    char mnemonic[sizeof decoded->mnemonic + 1];
    snprintf(mnemonic, sizeof mnemonic, "%s ", decoded->mnemonic);
    set_text(out, mnemonic, strlen(decoded->mnemonic), "", decoded->op_str);
    return true;
}

void disassemble(struct disassembler *disassembler, struct bytes code, uint64_t address,
                 struct instruction *out)
{
    *out = (struct instruction){.size = 1, .text = "(bad)"};
    if ((disassembler->decoded ? disassemble_other : disassemble_x86)(disassembler, code, address,
                                                                      out))
        return;
    if (disassembler->arch == ARCH_S390X && code.size >= S390X_ALIGNMENT)
        out->size = S390X_ALIGNMENT;
    if (disassembler->arch != ARCH_AARCH64 || code.size < AARCH64_INSTRUCTION_SIZE)
        return;
    /* Capstone 4 lacks the newer extensions, so show what an assembler would take. */
    out->size = AARCH64_INSTRUCTION_SIZE;
    snprintf(out->text, sizeof out->text, ".inst  0x%02x%02x%02x%02x", code.data[3], code.data[2],
             code.data[1], code.data[0]);
}
