#include "arch/x86_epilogue.h"

#include <Zydis/Zydis.h>

enum {
    INSTRUCTIONS_MAX = 2000,
    FORKS_MAX = 16,
    FRAME_SIZE_MAX = 1 << 20,
    ENCODED_SP = 4,
    ENCODED_BP = 5,
};

/* One way through the code, with what it has done to the stack so far. */
struct path {
    size_t offset;
    int64_t pushed_top; /* slots below this offset hold what the path itself pushed */
    bool has_stored_bp;
    struct x86_epilogue frame;
};

enum progress { GOES_ON, RETURNS, DEAD_END };

struct decoded {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* The number of a general register in instruction encodings, or -1. */
static int encoded_number(ZydisRegister name)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    return class == ZYDIS_REGCLASS_GPR64 || class == ZYDIS_REGCLASS_GPR32 ? ZydisRegisterGetId(name)
                                                                          : -1;
}

static int operand_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? encoded_number(operand->reg.value) : -1;
}

/* A register is loaded from `distance` bytes above the stack pointer. */
static void note_restore(struct path *path, int encoded, int64_t distance, int64_t word)
{
    static const uint8_t dwarf_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    int64_t slot = path->frame.return_offset + distance;
    if (encoded < 0 || slot < path->pushed_top)
        return;
    unsigned column = word == sizeof(uint64_t) ? dwarf_64[encoded] : (unsigned)encoded;
    path->frame.popped |= 1U << column;
    path->frame.popped_from[column] = slot;
}

static bool writes_register(const struct decoded *code, int encoded)
{
    for (unsigned i = 0; i < code->instruction.operand_count; i++)
        if (operand_register(&code->operands[i]) == encoded &&
            code->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            return true;
    return false;
}

static enum progress restore_from_frame_pointer(struct path *path)
{
    path->frame = (struct x86_epilogue){.uses_frame_pointer = true};
    return RETURNS;
}

static enum progress move_stack_pointer(struct path *path, const struct decoded *code)
{
    const ZydisDecodedOperand *source = &code->operands[1];
    ZydisMnemonic mnemonic = code->instruction.mnemonic;
    int64_t change = 0;
    if (mnemonic == ZYDIS_MNEMONIC_LEAVE ||
        (mnemonic == ZYDIS_MNEMONIC_MOV && operand_register(source) == ENCODED_BP))
        return restore_from_frame_pointer(path);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && !source->mem.index) {
        if (encoded_number(source->mem.base) == ENCODED_BP)
            return restore_from_frame_pointer(path);
        if (encoded_number(source->mem.base) != ENCODED_SP)
            return DEAD_END;
        change = source->mem.disp.value;
    } else if ((mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB) &&
               source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        change = mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
    } else {
        return DEAD_END;
    }
    path->frame.return_offset += change;
    return GOES_ON;
}

/* `mov %rsp,%rbp` lies ahead, so the saved frame pointer and the return address are on top. */
static enum progress meet_prologue(struct path *path, int64_t word)
{
    note_restore(path, ENCODED_BP, 0, word);
    path->frame.return_offset += word;
    return RETURNS;
}

static bool is_stack_slot(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && !operand->mem.index &&
           encoded_number(operand->mem.base) == ENCODED_SP;
}

/* Go saves and restores the frame pointer with moves. */
static void note_move(struct path *path, const ZydisDecodedOperand *to,
                      const ZydisDecodedOperand *from, int64_t word)
{
    if (is_stack_slot(to) && operand_register(from) == ENCODED_BP)
        path->has_stored_bp = true;
    else if (operand_register(to) == ENCODED_BP && is_stack_slot(from) && !path->has_stored_bp)
        note_restore(path, ENCODED_BP, from->mem.disp.value, word);
}

static enum progress follow(struct path *path, const struct decoded *code, int64_t word)
{
    const ZydisDecodedOperand *first = &code->operands[0];
    switch (code->instruction.meta.category) {
    case ZYDIS_CATEGORY_RET:
        return RETURNS;
    case ZYDIS_CATEGORY_CALL:
        return GOES_ON;
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (first->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return DEAD_END;
        path->offset += (size_t)first->imm.value.s;
        /* A path that restarts the function has run on past a call that never returns. */
        return path->offset ? GOES_ON : DEAD_END;
    case ZYDIS_CATEGORY_PUSH:
        path->pushed_top = MAX(path->pushed_top, path->frame.return_offset);
        path->frame.return_offset -= word;
        return GOES_ON;
    case ZYDIS_CATEGORY_POP:
        note_restore(path, operand_register(first), 0, word);
        path->frame.return_offset += word;
        return operand_register(first) == ENCODED_SP ? DEAD_END : GOES_ON;
    default:
        break;
    }
    ZydisMnemonic mnemonic = code->instruction.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_INT3 || mnemonic == ZYDIS_MNEMONIC_UD2 ||
        mnemonic == ZYDIS_MNEMONIC_HLT)
        return DEAD_END;
    if (mnemonic == ZYDIS_MNEMONIC_MOV && operand_register(first) == ENCODED_BP &&
        operand_register(&code->operands[1]) == ENCODED_SP)
        return meet_prologue(path, word);
    if (mnemonic == ZYDIS_MNEMONIC_MOV)
        note_move(path, first, &code->operands[1], word);
    return writes_register(code, ENCODED_SP) ? move_stack_pointer(path, code) : GOES_ON;
}

static bool is_plausible(const struct path *path)
{
    const struct x86_epilogue *frame = &path->frame;
    return frame->uses_frame_pointer ||
           (frame->return_offset >= path->pushed_top && frame->return_offset < FRAME_SIZE_MAX);
}

bool x86_find_epilogue(enum arch arch, struct bytes code, size_t offset, struct x86_epilogue *out)
{
    bool is_64 = arch == ARCH_X86_64;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);

    /* Branches that were not taken wait here, for when a path ends badly or runs in a circle. */
    struct path path = {.offset = offset}, forks[FORKS_MAX];
    size_t fork_count = 0, last_loop = SIZE_MAX;
    for (unsigned i = 0; i < INSTRUCTIONS_MAX; i++) {
        struct decoded next;
        enum progress progress = DEAD_END;
        size_t at = path.offset;
        if (at < code.size &&
            ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data + at, code.size - at,
                                                &next.instruction, next.operands))) {
            path.offset += next.instruction.length;
            if (next.instruction.meta.category == ZYDIS_CATEGORY_COND_BR &&
                fork_count < FORKS_MAX && next.operands[0].imm.value.s > 0) {
                forks[fork_count] = path;
                forks[fork_count++].offset += (size_t)next.operands[0].imm.value.s;
            }
            progress = follow(&path, &next, is_64 ? sizeof(uint64_t) : sizeof(uint32_t));
        }
        if (progress == RETURNS && is_plausible(&path)) {
            *out = path.frame;
            return true;
        }
        if (progress == GOES_ON && path.offset <= at) {
            progress = at == last_loop ? DEAD_END : GOES_ON;
            last_loop = at;
        }
        if (progress != GOES_ON) {
            if (!fork_count)
                return false;
            path = forks[--fork_count];
        }
    }
    return false;
}
