#include "unwind/code_rules.h"

#include "arch/registers.h"
#include "arch/x86_epilogue.h"
#include "base/cursor.h"

#include <endian.h>

/* Where the kernel's rt_sigframe has the interrupted registers, from the stack pointer. */
enum {
    X86_64_SIGNAL_REGISTERS = 40,   /* uc_flags, uc_link and uc_stack come first */
    I386_SIGNAL_REGISTERS = 20,     /* the signal's number and four segment registers do */
    I386_RT_SIGNAL_REGISTERS = 176, /* the handler's arguments, siginfo and most of those do */
    AARCH64_SIGNAL_REGISTERS = 312, /* siginfo, ucontext's start and fault_address do */
};

enum { AARCH64_LOOKAHEAD = 32 };

struct aarch64_pattern {
    uint32_t mask, bits;
};

static const struct aarch64_pattern any_branch = {0x1c000000, 0x14000000},
                                    system_or_hint = {0xffc00000, 0xd5000000},
                                    plain_return = {0xffffffff, 0xd65f03c0},
                                    signed_return = {0xfffffbff, 0xd65f0bff},
                                    set_frame_pointer = {0xffc003ff, 0x910003fd},
                                    load_frame_record = {0xfe407fff, 0xa8407bfd};

static bool matches(uint32_t instruction, struct aarch64_pattern pattern)
{
    return (instruction & pattern.mask) == pattern.bits;
}

static bool begin_rule(enum arch arch, int base, int64_t cfa_offset, struct frame_rule_buffer *out)
{
    const struct register_file *file = register_file_of(arch);
    if (!registers_for_unwinding(arch))
        return false;
    out->rule = (struct frame_rule){
        .cfa = {.kind = VALUE_IN_REGISTER,
                .source = register_to_dwarf(arch, base),
                .offset = cfa_offset},
        .saved = out->saved,
        .return_column = register_to_dwarf(arch, file->link == NO_REGISTER ? file->pc : file->link),
    };
    return true;
}

static void add_saved(struct frame_rule_buffer *out, int column, int64_t offset)
{
    out->saved[out->rule.saved_count++] =
        (struct value_rule){.kind = VALUE_AT_OFFSET, .column = column, .offset = offset};
}

bool rule_at_entry(enum arch arch, struct frame_rule_buffer *out)
{
    const struct register_file *file = register_file_of(arch);
    int64_t pushed = file->link == NO_REGISTER ? file->word_size : 0;
    if (!begin_rule(arch, file->sp, pushed, out))
        return false;
    if (pushed)
        add_saved(out, out->rule.return_column, -pushed);
    return true;
}

bool rule_of_frame_pointer(enum arch arch, struct frame_rule_buffer *out)
{
    const struct register_file *file = register_file_of(arch);
    int64_t word = file->word_size;
    if (!begin_rule(arch, file->fp, 2 * word, out))
        return false;
    add_saved(out, register_to_dwarf(arch, file->fp), -2 * word);
    add_saved(out, out->rule.return_column, -word);
    return true;
}

bool rule_of_signal_frame(enum arch arch, struct frame_rule_buffer *out)
{
    static const uint8_t x86_64_columns[] = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                             4, 6, 3,  1,  0,  2,  7,  16};
    const int64_t word = sizeof(uint64_t);
    const struct register_file *file = register_file_of(arch);
    if ((arch != ARCH_X86_64 && arch != ARCH_AARCH64) || !begin_rule(arch, file->sp, 0, out))
        return false;
    if (arch == ARCH_X86_64)
        for (unsigned i = 0; i < COUNT_OF(x86_64_columns); i++)
            add_saved(out, x86_64_columns[i], X86_64_SIGNAL_REGISTERS + i * word);
    else
        for (int column = 0; column <= AARCH64_PC; column++)
            add_saved(out, column, AARCH64_SIGNAL_REGISTERS + column * word);
    out->rule.return_column = register_to_dwarf(arch, file->pc);
    out->rule.signal_frame = true;
    return true;
}

void rule_of_i386_signal_frame(bool has_siginfo, struct frame_rule_buffer *out)
{
    /* struct sigcontext_32 from edi to eip; the gap is for trapno and err. */
    static const int8_t columns[] = {7, 6, 5, 4, 3, 2, 1, 0, NO_REGISTER, NO_REGISTER, 8};
    const int64_t word = sizeof(uint32_t);
    int64_t first = has_siginfo ? I386_RT_SIGNAL_REGISTERS : I386_SIGNAL_REGISTERS;
    begin_rule(ARCH_I386, X86_SP, 0, out);
    for (unsigned i = 0; i < COUNT_OF(columns); i++)
        if (columns[i] != NO_REGISTER)
            add_saved(out, columns[i], first + i * word);
    out->rule.signal_frame = true;
}

void rule_of_i386_system_call(struct frame_rule_buffer *out)
{
    /* It has pushed ecx, edx and ebp. */
    const int64_t word = sizeof(uint32_t);
    begin_rule(ARCH_I386, X86_SP, 4 * word, out);
    add_saved(out, register_to_dwarf(ARCH_I386, X86_BP), -4 * word);
    add_saved(out, out->rule.return_column, -word);
}

static bool starts_with(struct bytes code, const uint8_t *prefix, size_t size)
{
    return code.size >= size && !memcmp(code.data, prefix, size);
}

bool rule_of_signal_return(enum arch arch, struct bytes code, struct frame_rule_buffer *out)
{
    /* Each loads the number of rt_sigreturn or sigreturn and enters the kernel. */
    static const uint8_t x86_64[] = {0x48, 0xc7, 0xc0, 0x0f, 0x00, 0x00, 0x00, 0x0f, 0x05};
    static const uint8_t aarch64[] = {0x68, 0x11, 0x80, 0xd2, 0x01, 0x00, 0x00, 0xd4};
    static const uint8_t x86[] = {0xb8, 0xad, 0x00, 0x00, 0x00, 0xcd, 0x80};
    static const uint8_t x86_without_siginfo[] = {0x58, 0xb8, 0x77, 0x00, 0x00, 0x00, 0xcd, 0x80};
    if (arch == ARCH_I386) {
        bool has_siginfo = starts_with(code, x86, sizeof x86);
        rule_of_i386_signal_frame(has_siginfo, out);
        return has_siginfo || starts_with(code, x86_without_siginfo, sizeof x86_without_siginfo);
    }
    bool found = arch == ARCH_AARCH64 ? starts_with(code, aarch64, sizeof aarch64)
                                      : starts_with(code, x86_64, sizeof x86_64);
    return found && rule_of_signal_frame(arch, out);
}

/* The first of the next instructions that branches or touches the frame record, or 0. */
static uint32_t aarch64_next_landmark(struct bytes code)
{
    struct cursor in = cursor_over(code.data, code.size);
    in.swapped = BYTE_ORDER != LITTLE_ENDIAN;
    for (unsigned i = 0; i < AARCH64_LOOKAHEAD && cursor_left(&in); i++) {
        uint32_t instruction = cursor_u32(&in);
        if ((matches(instruction, any_branch) && !matches(instruction, system_or_hint)) ||
            matches(instruction, set_frame_pointer) || matches(instruction, load_frame_record))
            return instruction;
    }
    return 0;
}

bool aarch64_frame_pointer_pending(struct bytes code)
{
    return matches(aarch64_next_landmark(code), set_frame_pointer);
}

static bool rule_from_aarch64_code(struct bytes code, struct frame_rule_buffer *out)
{
    uint32_t landmark = aarch64_next_landmark(code);
    bool link_is_live = matches(landmark, set_frame_pointer) || matches(landmark, plain_return) ||
                        matches(landmark, signed_return);
    return link_is_live && rule_at_entry(ARCH_AARCH64, out);
}

static bool rule_from_x86_code(enum arch arch, struct bytes code, size_t offset,
                               struct frame_rule_buffer *out)
{
    struct x86_epilogue frame;
    if (!x86_find_epilogue(arch, code, offset, &frame) || frame.uses_frame_pointer)
        return false;
    int64_t word = register_file_of(arch)->word_size, cfa = frame.return_offset + word;
    begin_rule(arch, X86_SP, cfa, out);
    add_saved(out, out->rule.return_column, -word);
    for (int column = 0; column < X86_EPILOGUE_REGISTERS; column++)
        if (frame.popped >> column & 1)
            add_saved(out, column, frame.popped_from[column] - cfa);
    return true;
}

bool rule_from_code(enum arch arch, struct bytes code, size_t offset, bool is_caller,
                    struct frame_rule_buffer *out)
{
    if (offset >= code.size)
        return false;
    if (arch == ARCH_X86_64 || arch == ARCH_I386)
        return rule_from_x86_code(arch, code, offset + is_caller, out);
    return arch == ARCH_AARCH64 && !is_caller &&
           rule_from_aarch64_code((struct bytes){code.data + offset, code.size - offset}, out);
}

/* An indirect call is FF /2. Its ModRM and SIB bytes give its size. */
static bool is_x86_indirect_call(const uint8_t *code, size_t size)
{
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return false;
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    bool has_sib = mode != 3 && base == 4;
    if (has_sib && size > 2)
        base = code[2] & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return size == 2 + has_sib + displacement;
}

bool ends_with_call(enum arch arch, const uint8_t *code)
{
    const uint8_t *end = code + CALL_SIZE_MAX;
    if (arch == ARCH_AARCH64) {
        struct cursor last = cursor_over(end - sizeof(uint32_t), sizeof(uint32_t));
        uint32_t instruction = le32toh(cursor_u32(&last));
        /* These are BL, and BLR with or without authentication. */
        return (instruction & 0xfc000000) == 0x94000000 || (instruction & 0xfefff000) == 0xd63f0000;
    }
    for (size_t size = 2; size <= CALL_SIZE_MAX; size++)
        if (is_x86_indirect_call(end - size, size))
            return true;
    return end[-5] == 0xe8;
}

bool passes_result_on(enum arch arch, struct bytes code, int64_t *target)
{
    struct cursor in = cursor_over(code.data, code.size);
    if (arch == ARCH_AARCH64) {
        uint32_t instruction = le32toh(cursor_u32(&in));
        *target = (int32_t)(instruction << 6) >> 4;
        return (instruction & 0xfc000000) == 0x94000000;
    }
    /* These are mov %eax,%edi or mov %rax,%rdi, and then a call. */
    static const uint8_t move_and_call[] = {0x89, 0xc7, 0xe8};
    size_t prefix = code.size && code.data[0] == 0x48;
    const uint8_t *start = cursor_take(&in, prefix + sizeof move_and_call);
    *target = (int32_t)le32toh(cursor_u32(&in));
    *target += in.at - code.data;
    return arch == ARCH_X86_64 && !in.overrun &&
           !memcmp(start + prefix, move_and_call, sizeof move_and_call);
}
