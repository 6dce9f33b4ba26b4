/* The effects of x86-64 instructions, from Zydis. */
#include "arch/effect.h"

#include <Zydis/Zydis.h>

#define BIT(number) (UINT64_C(1) << (number))

enum { WORD_BITS = 64, HALF_BITS = 32, WORD_SIZE = 8, LARGEST_SHIFT = 30, CONDITION_BITS = 0xf };

/* What the System V ABI lets a call change. */
static const uint64_t call_clobbered = BIT(X86_AX) | BIT(X86_CX) | BIT(X86_DX) | BIT(X86_SI) |
                                       BIT(X86_DI) | BIT(X86_R8) | BIT(X86_R8 + 1) |
                                       BIT(X86_R8 + 2) | BIT(X86_R8 + 3);

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t next; /* the address after it */
};

/* The general register that `part` belongs to, or NO_REGISTER. */
static int general_register(ZydisRegister part)
{
    static const int legacy[] = {X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return NO_REGISTER;
    return whole < ZYDIS_REGISTER_R8 ? legacy[whole - ZYDIS_REGISTER_RAX]
                                     : X86_R8 + (int)(whole - ZYDIS_REGISTER_R8);
}

static int register_operand(const ZydisDecodedOperand *operand, unsigned bits)
{
    bool fits = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size == bits;
    return fits ? general_register(operand->reg.value) : NO_REGISTER;
}

static struct register_sum address_of(const struct decoded *in, const ZydisDecodedOperand *operand)
{
    uint64_t displacement = (uint64_t)operand->mem.disp.value;
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        return sum_of(LOAD_BIAS, in->next + displacement);
    return (struct register_sum){.base = general_register(operand->mem.base),
                                 .index = general_register(operand->mem.index),
                                 .scale = operand->mem.scale,
                                 .displacement = displacement};
}

static bool only_hints_at_memory(const ZydisDecodedInstruction *instruction)
{
    ZydisInstructionCategory category = instruction->meta.category;
    return category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_WIDENOP ||
           category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_PREFETCHWT1;
}

static bool is_irregular(const struct decoded *in, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = &in->instruction;
    /* A bit number in a register reaches past the operand. */
    bool far_bit = instruction->meta.category == ZYDIS_CATEGORY_BITBYTE &&
                   instruction->operand_count_visible == 2 &&
                   in->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    bool pushes_or_pops =
        instruction->mnemonic == ZYDIS_MNEMONIC_PUSH || instruction->mnemonic == ZYDIS_MNEMONIC_POP;
    bool implied = operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN && !pushes_or_pops;
    return far_bit || implied || operand->mem.type != ZYDIS_MEMOP_TYPE_MEM ||
           instruction->address_width != WORD_BITS || operand->mem.segment == ZYDIS_REGISTER_GS;
}

static void read_memory_operand(const struct decoded *in, const ZydisDecodedOperand *operand,
                                struct effect *out)
{
    const ZydisDecodedInstruction *instruction = &in->instruction;
    out->irregular |= effect_uses_memory(out) || is_irregular(in, operand);
    out->operand = address_of(in, operand);
    if (instruction->mnemonic == ZYDIS_MNEMONIC_PUSH)
        out->operand.displacement -= operand->size / CHAR_BIT;
    bool masked = instruction->avx.mask.reg > ZYDIS_REGISTER_K0;
    out->memory = (struct memory_use){
        .size = masked ? 0 : operand->size / CHAR_BIT,
        .reads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
        .writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
        .atomic = (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK) ||
                  instruction->mnemonic == ZYDIS_MNEMONIC_XCHG,
        .thread_relative = operand->mem.segment == ZYDIS_REGISTER_FS,
    };
}

static void read_operands(const struct decoded *in, struct effect *out)
{
    for (unsigned i = 0; i < in->instruction.operand_count; i++) {
        const ZydisDecodedOperand *operand = &in->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->mem.type != ZYDIS_MEMOP_TYPE_AGEN)
            read_memory_operand(in, operand, out);
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        int number = general_register(operand->reg.value);
        if (number != NO_REGISTER)
            out->written |= BIT(number);
    }
}

static void define(struct effect *out, int target, struct register_sum value)
{
    out->defined = target;
    out->definition = value;
}

static struct register_sum scaled(int base, int index, int32_t scale, enum extension extension)
{
    return (struct register_sum){base, index, extension, scale, 0};
}

/* Writing the lower half of a register clears the upper. */
static void read_half_definition(const struct decoded *in, int target, struct effect *out)
{
    const ZydisDecodedOperand *from = &in->operands[1];
    int source = register_operand(from, HALF_BITS);
    ZydisMnemonic mnemonic = in->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_XOR && source == target)
        define(out, target, sum_of(NO_REGISTER, 0));
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && source != NO_REGISTER)
        define(out, target, scaled(NO_REGISTER, source, 1, EXTEND_UNSIGNED_32));
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        define(out, target, sum_of(NO_REGISTER, (uint32_t)from->imm.value.u));
    else if (mnemonic == ZYDIS_MNEMONIC_SHL && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
             from->imm.value.u <= LARGEST_SHIFT)
        out->zero_bits = (uint8_t)from->imm.value.u;
}

static void read_constant_definition(ZydisMnemonic mnemonic, int target, uint64_t constant,
                                     struct effect *out)
{
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        define(out, target, sum_of(NO_REGISTER, constant));
    else if (mnemonic == ZYDIS_MNEMONIC_ADD)
        define(out, target, sum_of(target, constant));
    else if (mnemonic == ZYDIS_MNEMONIC_SUB)
        define(out, target, sum_of(target, -constant));
    else if (mnemonic == ZYDIS_MNEMONIC_SHL && constant <= LARGEST_SHIFT)
        define(out, target, scaled(NO_REGISTER, target, 1 << constant, EXTEND_NONE));
}

static void read_register_definition(const struct decoded *in, int target, int source,
                                     struct effect *out)
{
    ZydisMnemonic mnemonic = in->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        define(out, target, sum_of(source, 0));
    else if (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)
        define(out, target,
               scaled(target, source, mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1, EXTEND_NONE));
    else if (mnemonic == ZYDIS_MNEMONIC_IMUL && in->instruction.operand_count_visible == 3)
        define(out, target,
               scaled(NO_REGISTER, source, (int32_t)in->operands[2].imm.value.s, EXTEND_NONE));
}

static void read_word_definition(const struct decoded *in, int target, struct effect *out)
{
    const ZydisDecodedOperand *from = &in->operands[1];
    ZydisMnemonic mnemonic = in->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC)
        define(out, target, sum_of(target, mnemonic == ZYDIS_MNEMONIC_INC ? 1 : UINT64_MAX));
    else if (mnemonic == ZYDIS_MNEMONIC_LEA && in->instruction.address_width == WORD_BITS)
        define(out, target, address_of(in, from));
    else if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        read_constant_definition(mnemonic, target, from->imm.value.u, out);
    else if (register_operand(from, WORD_BITS) != NO_REGISTER)
        read_register_definition(in, target, register_operand(from, WORD_BITS), out);
    else if ((mnemonic == ZYDIS_MNEMONIC_MOVSXD || mnemonic == ZYDIS_MNEMONIC_CDQE) &&
             register_operand(from, HALF_BITS) != NO_REGISTER)
        define(out, target,
               scaled(NO_REGISTER, register_operand(from, HALF_BITS), 1, EXTEND_SIGNED_32));
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && out->memory.reads && !out->irregular)
        out->loaded = target;
}

static void read_definition(const struct decoded *in, struct effect *out)
{
    int word = register_operand(&in->operands[0], WORD_BITS);
    int half = register_operand(&in->operands[0], HALF_BITS);
    ZydisMnemonic mnemonic = in->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) {
        int64_t step = mnemonic == ZYDIS_MNEMONIC_POP ? WORD_SIZE : -WORD_SIZE;
        if (in->instruction.operand_width == WORD_BITS && word != X86_SP)
            define(out, X86_SP, sum_of(X86_SP, (uint64_t)step));
    } else if (word != NO_REGISTER) {
        read_word_definition(in, word, out);
    } else if (half != NO_REGISTER) {
        read_half_definition(in, half, out);
    }
    /* By the ABI, the first word of a thread's block points to itself. */
    out->is_thread_pointer = out->loaded != NO_REGISTER && out->memory.thread_relative &&
                             out->operand.base == NO_REGISTER &&
                             out->operand.index == NO_REGISTER && !out->operand.displacement;
}

/* To test a register against itself sets the flags as comparing it with 0 does. */
static void read_comparison(const struct decoded *in, struct effect *out)
{
    const ZydisDecodedOperand *left = &in->operands[0], *right = &in->operands[1];
    int number = register_operand(left, left->size);
    if (number == NO_REGISTER ||
        (left->reg.value >= ZYDIS_REGISTER_AH && left->reg.value <= ZYDIS_REGISTER_BH))
        return;
    bool is_test = in->instruction.mnemonic == ZYDIS_MNEMONIC_TEST;
    if (is_test ? right->type == ZYDIS_OPERAND_TYPE_REGISTER && right->reg.value == left->reg.value
                : right->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        out->comparison = (struct flag_test){is_test ? 0 : (int32_t)right->imm.value.s, number,
                                             left->size / CHAR_BIT};
}

static unsigned condition_of(const ZydisDecodedInstruction *instruction)
{
    enum { SHORT_BRANCHES = 0x70, NEAR_BRANCHES = 0x80 };
    bool escaped = instruction->opcode_map == ZYDIS_OPCODE_MAP_0F;
    if ((instruction->opcode & ~CONDITION_BITS) != (escaped ? NEAR_BRANCHES : SHORT_BRANCHES))
        return CONDITION_UNKNOWN;
    return instruction->opcode & CONDITION_BITS;
}

static void read_flow(const struct decoded *in, struct effect *out)
{
    const ZydisDecodedOperand *first = &in->operands[0];
    bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;
    if (direct)
        out->target = in->next + first->imm.value.u;
    switch (in->instruction.meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        out->control = direct ? CONTROL_BRANCH : CONTROL_NEXT;
        out->condition = condition_of(&in->instruction);
        break;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (in->instruction.mnemonic != ZYDIS_MNEMONIC_JMP)
            break;
        out->control = direct ? CONTROL_JUMP : CONTROL_INDIRECT;
        out->jump_register = register_operand(first, WORD_BITS);
        break;
    case ZYDIS_CATEGORY_CALL:
    case ZYDIS_CATEGORY_SYSCALL:
    case ZYDIS_CATEGORY_INTERRUPT:
        out->control = CONTROL_CALL;
        out->written = call_clobbered;
        break;
    case ZYDIS_CATEGORY_RET:
        out->control = CONTROL_STOP;
        break;
    default:
        out->control = in->instruction.mnemonic == ZYDIS_MNEMONIC_UD2 ? CONTROL_STOP : CONTROL_NEXT;
    }
}

bool effect_decode_x86_64(struct bytes code, uint64_t address, struct effect *out)
{
    ZydisDecoder decoder;
    struct decoded in;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(
            ZydisDecoderDecodeFull(&decoder, code.data, code.size, &in.instruction, in.operands)))
        return false;
    in.next = address + in.instruction.length;
    *out = effect_at(address, in.instruction.length);
    if (only_hints_at_memory(&in.instruction))
        return true;
    read_operands(&in, out);
    read_definition(&in, out);
    read_flow(&in, out);
    out->repeats = in.instruction.attributes &
                   (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE);
    out->fuses = in.instruction.mnemonic == ZYDIS_MNEMONIC_CMP ||
                 in.instruction.mnemonic == ZYDIS_MNEMONIC_TEST;
    if (out->fuses)
        read_comparison(&in, out);
    return true;
}

uint32_t x86_conditions_met(uint64_t flags)
{
    bool carry = flags & ZYDIS_CPUFLAG_CF, zero = flags & ZYDIS_CPUFLAG_ZF;
    bool sign = flags & ZYDIS_CPUFLAG_SF, overflow = flags & ZYDIS_CPUFLAG_OF;
    bool parity = flags & ZYDIS_CPUFLAG_PF, less = sign != overflow;
    const bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
    uint32_t met = 1U << CONDITION_UNKNOWN;
    for (unsigned i = 0; i < COUNT_OF(holds); i++)
        met |= 1U << (2 * i + !holds[i]);
    return met;
}

uint32_t x86_conditions_after(const struct flag_test *comparison, uint64_t value)
{
    /* At the top of a word, a narrow operand carries and overflows as the word does. */
    unsigned shift = WORD_BITS - comparison->size * CHAR_BIT;
    uint64_t left = value << shift, right = (uint64_t)(int64_t)comparison->constant << shift;
    int64_t difference = 0;
    bool overflows = __builtin_sub_overflow((int64_t)left, (int64_t)right, &difference);
    bool is_odd = __builtin_parity((uint8_t)((uint64_t)difference >> shift));
    return x86_conditions_met((left < right ? ZYDIS_CPUFLAG_CF : 0) |
                              (difference ? 0 : ZYDIS_CPUFLAG_ZF) |
                              (difference < 0 ? ZYDIS_CPUFLAG_SF : 0) |
                              (overflows ? ZYDIS_CPUFLAG_OF : 0) | (is_odd ? 0 : ZYDIS_CPUFLAG_PF));
}
