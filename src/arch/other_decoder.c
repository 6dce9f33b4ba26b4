#include "arch/other_decoder.h"

#include "base/late_library.h"

#include <capstone/capstone.h>
#include <stdio.h>

enum { AARCH64_INSTRUCTION_SIZE = 4, S390X_ALIGNMENT = 2, SONAME_SIZE = 32 };

struct other_decoder {
    enum arch arch;
    void *library;
    __typeof__(cs_disasm_iter) *disassemble;
    csh capstone;
    cs_insn *decoded;
};

struct error *other_decoder_new(enum arch arch, struct other_decoder **out)
{
    struct other_decoder *decoder = *out = calloc(1, sizeof *decoder);
    TRY_ALLOC(decoder);
    decoder->arch = arch;
    if (arch != ARCH_AARCH64 && arch != ARCH_S390X)
        return error_new(ERROR_UNSUPPORTED, "%s code cannot be disassembled", arch_name(arch));
    char soname[SONAME_SIZE];
    snprintf(soname, sizeof soname, "libcapstone.so.%d", CS_API_MAJOR);
    void *library = decoder->library = dlopen(soname, RTLD_NOW | RTLD_NODELETE);
    if (!library)
        return error_new(ERROR_UNSUPPORTED, "install Capstone to disassemble %s code: %s",
                         arch_name(arch), dlerror());
    decoder->disassemble = LIBRARY_FUNCTION(library, cs_disasm_iter);
    bool is_arm = arch == ARCH_AARCH64;
    cs_err failure = LIBRARY_FUNCTION(library, cs_open)(
        is_arm ? CS_ARCH_ARM64 : CS_ARCH_SYSZ, is_arm ? CS_MODE_LITTLE_ENDIAN : CS_MODE_BIG_ENDIAN,
        &decoder->capstone);
    TRY_ALLOC(failure != CS_ERR_MEM);
    if (failure)
        return error_new(ERROR_UNSUPPORTED, "%s was built without %s", soname, arch_name(arch));
    LIBRARY_FUNCTION(library, cs_option)(decoder->capstone, CS_OPT_DETAIL, CS_OPT_ON);
    TRY_ALLOC(decoder->decoded = LIBRARY_FUNCTION(library, cs_malloc)(decoder->capstone));
    return NULL;
}

void other_decoder_free(struct other_decoder *decoder)
{
    if (!decoder)
        return;
    if (decoder->decoded)
        LIBRARY_FUNCTION(decoder->library, cs_free)(decoder->decoded, 1);
    if (decoder->capstone)
        LIBRARY_FUNCTION(decoder->library, cs_close)(&decoder->capstone);
    if (decoder->library)
        dlclose(decoder->library);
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
    if (!decoder->disassemble(decoder->capstone, &code.data, &code.size, &address, decoded)) {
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
