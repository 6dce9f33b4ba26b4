#include "arch/x86_epilogue.h"

#include <Zydis/Zydis.h>

enum {
    INSTRUCTIONS_MAX = 2000,
    FORKS_MAX = 16,
    FRAME_SIZE_MAX = 1 << 20,
    ENCODED_SP = 4,
    ENCODED_BP = 5,
    ENCODED_R10 = 10,
};

/* One way through the code, with what it has done to the stack so far. */
struct path {
    size_t offset;
    int64_t pushed_top; /* slots below this offset hold what the path itself pushed */
    bool has_stored_bp;
    uint32_t computed; /* It has a bit for each encoded register that V8's code has overwritten. */
    int top_register;  /* This is what V8's code last pushed, or -1. */
    int64_t top_slot;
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

static unsigned dwarf_column(int encoded, int64_t word)
{
    static const uint8_t dwarf_64[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return word == sizeof(uint64_t) ? dwarf_64[encoded] : (unsigned)encoded;
}

/* A register is loaded from `distance` bytes above the stack pointer. */
static void note_restore(struct path *path, int encoded, int64_t distance, int64_t word)
{
    int64_t slot = path->frame.return_offset + distance;
    if (encoded < 0 || slot < path->pushed_top)
        return;
    unsigned column = dwarf_column(encoded, word);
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

/* The return address is on top of the stack. If the path pushed it, this finds where it is now. */
static enum progress return_from_v8(struct path *path)
{
    struct x86_epilogue *frame = &path->frame;
    if (path->top_register < 0 || path->top_slot != frame->return_offset)
        return RETURNS;
    if (path->computed >> path->top_register & 1)
        return DEAD_END;
    frame->return_column = (uint8_t)dwarf_column(path->top_register, sizeof(uint64_t));
    frame->returns_by_register = !(frame->popped >> frame->return_column & 1);
    frame->return_offset = frame->popped_from[frame->return_column];
    path->pushed_top = 0;
    return RETURNS;
}

static enum progress follow_v8(struct path *path, const struct decoded *code, size_t code_size)
{
    const ZydisDecodedOperand *first = &code->operands[0], *second = &code->operands[1];
    int target = operand_register(first);
    switch (code->instruction.meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return restore_from_frame_pointer(path);
    case ZYDIS_CATEGORY_RET:
        return return_from_v8(path);
    case ZYDIS_CATEGORY_UNCOND_BR:
        if (first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            path->offset += (size_t)first->imm.value.s;
            return path->offset < code_size ? GOES_ON : DEAD_END;
        }
        /* These two forms are those of a switch. Any other is a tail call. */
        if (first->type == ZYDIS_OPERAND_TYPE_MEMORY ? first->mem.index : target == ENCODED_R10)
            return DEAD_END;
        return return_from_v8(path);
    case ZYDIS_CATEGORY_PUSH:
        path->top_register = target;
        path->top_slot = path->frame.return_offset - (int64_t)sizeof(uint64_t);
        break;
    case ZYDIS_CATEGORY_POP:
        break;
    default:
        if (target == ENCODED_SP && second->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            encoded_number(second->mem.base) != ENCODED_BP &&
            (second->mem.index || encoded_number(second->mem.base) != ENCODED_SP))
            return GOES_ON; /* It drops arguments, and then pushes the return address. */
        if (target == ENCODED_BP && second->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            encoded_number(second->mem.base) == ENCODED_BP)
            return restore_from_frame_pointer(path);
        if (target >= 0 && first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            path->computed |= 1U << target;
    }
    return follow(path, code, sizeof(uint64_t));
}

static bool is_plausible(const struct path *path)
{
    const struct x86_epilogue *frame = &path->frame;
    return frame->uses_frame_pointer ||
           (frame->return_offset >= path->pushed_top && frame->return_offset < FRAME_SIZE_MAX);
}

static bool search(enum arch arch, bool is_v8, struct bytes code, size_t offset,
                   struct x86_epilogue *out)
{
    bool is_64 = arch == ARCH_X86_64;
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, is_64 ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32,
                     is_64 ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);

    /* Branches that were not taken wait here, for when a path ends badly or runs in a circle. */
    struct path path = {.offset = offset, .top_register = -1}, forks[FORKS_MAX];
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
            progress = is_v8 ? follow_v8(&path, &next, code.size)
                             : follow(&path, &next, is_64 ? sizeof(uint64_t) : sizeof(uint32_t));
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

bool x86_find_epilogue(enum arch arch, struct bytes code, size_t offset, struct x86_epilogue *out)
{
    return search(arch, false, code, offset, out);
}

bool x86_find_v8_epilogue(struct bytes code, size_t offset, struct x86_epilogue *out)
{
    return search(ARCH_X86_64, true, code, offset, out);
}
