#include "arch/other_decoder.h"

#include <capstone/capstone.h>
#include <stdio.h>

enum { AARCH64_INSTRUCTION_SIZE = 4, S390X_ALIGNMENT = 2 };

struct other_decoder {
    enum arch arch;
    csh capstone;
    cs_insn *decoded;
};

struct error *other_decoder_new(enum arch arch, struct other_decoder **out)
{
    struct other_decoder *decoder = *out = calloc(1, sizeof *decoder);
    TRY_ALLOC(decoder);
    decoder->arch = arch;
    cs_err failure = CS_ERR_ARCH;
    if (arch == ARCH_AARCH64)
        failure = cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &decoder->capstone);
    else if (arch == ARCH_S390X)
        failure = cs_open(CS_ARCH_SYSZ, CS_MODE_BIG_ENDIAN, &decoder->capstone);
    TRY_ALLOC(failure != CS_ERR_MEM);
    if (failure)
        return error_new(ERROR_UNSUPPORTED, "%s code cannot be disassembled", arch_name(arch));
    cs_option(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    TRY_ALLOC(decoder->decoded = cs_malloc(decoder->capstone));
    return NULL;
}

void other_decoder_free(struct other_decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->decoded)
        cs_free(decoder->decoded, 1);
    if (decoder->capstone)
        cs_close(&decoder->capstone);
    free(decoder);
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

static void step_over_unknown(enum arch arch, struct bytes code, struct instruction *out)
{
    if (arch == ARCH_S390X && code.size >= S390X_ALIGNMENT)
        out->size = S390X_ALIGNMENT;
    if (arch != ARCH_AARCH64 || code.size < AARCH64_INSTRUCTION_SIZE)
        return;
    /* Capstone 4 lacks the newer extensions, so show what an assembler would take. */
    out->size = AARCH64_INSTRUCTION_SIZE;
    snprintf(out->text, sizeof out->text, ".inst  0x%02x%02x%02x%02x", code.data[3], code.data[2],
             code.data[1], code.data[0]);
}

void other_decoder_decode(struct other_decoder *decoder, struct bytes code, uint64_t address,
                          struct instruction *out)
{
    cs_insn *decoded = decoder->decoded;
    if (!cs_disasm_iter(decoder->capstone, &code.data, &code.size, &address, decoded)) {
        step_over_unknown(decoder->arch, code, out);
        return;
    }
    out->size = (uint8_t)decoded->size;
    if (decoder->arch == ARCH_AARCH64)
        find_aarch64_flow(decoded, out);
    bool has_operands = *decoded->op_str;
    snprintf(out->text, sizeof out->text, "%-*.30s%s%.159s", has_operands ? MNEMONIC_WIDTH - 1 : 0,
             decoded->mnemonic, has_operands ? " " : "", decoded->op_str);
}
