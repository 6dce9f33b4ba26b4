#include "object/vdso.h"

enum { LARGEST_VDSO = 256 << 10, X86_CALL = 0xe8, X86_JUMP = 0xe9, X86_SHORT_JUMP = 0xeb };

struct branch {
    enum { NONE, CALL, JUMP, SHORT_JUMP } kind;
    uint64_t target, next;
};

static bool is_vdso(const struct elf_symbols *symbols)
{
    static const char *const sonames[] = {"linux-vdso.so.1", "linux-gate.so.1"};
    for (size_t i = 0; symbols->names.size && i < COUNT_OF(sonames); i++)
        if (symbols->image->bytes.size <= LARGEST_VDSO &&
            memmem(symbols->names.data, symbols->names.size, sonames[i], strlen(sonames[i])))
            return true;
    return false;
}

/*
 * Any byte may start an x86 instruction. A false match costs a name, and never gives a wrong one.
 */
static struct branch x86_branch(struct cursor in, uint64_t address)
{
    const uint8_t *start = in.at;
    uint8_t opcode = cursor_u8(&in);
    if (opcode != X86_CALL && opcode != X86_JUMP && opcode != X86_SHORT_JUMP)
        return (struct branch){NONE};
    int64_t distance = opcode == X86_SHORT_JUMP ? (int8_t)cursor_u8(&in) : (int32_t)cursor_u32(&in);
    uint64_t next = address + (uint64_t)(in.at - start);
    return (struct branch){opcode == X86_CALL   ? CALL
                           : opcode == X86_JUMP ? JUMP
                                                : SHORT_JUMP,
                           next + (uint64_t)distance, next};
}

static struct branch aarch64_branch(struct cursor in, uint64_t address)
{
    uint32_t instruction = cursor_u32(&in);
    if (address % sizeof instruction || (instruction & 0x7c000000) != 0x14000000) /* b or bl */
        return (struct branch){NONE};
    int64_t distance = (int32_t)(instruction << 6) / 16;
    return (struct branch){instruction >> 31 ? CALL : JUMP, address + (uint64_t)distance,
                           address + sizeof instruction};
}

static struct branch branch_at(const struct elf_image *image, struct cursor in, uint64_t address)
{
    if (image->machine == EM_X86_64 || image->machine == EM_386)
        return x86_branch(in, address);
    return image->machine == EM_AARCH64 ? aarch64_branch(in, address) : (struct branch){NONE};
}

const char *vdso_stub_name(const struct symbol_table *exports, uint64_t target)
{
    const struct elf_image *image = exports->symbols.image;
    const struct elf_section *text =
        is_vdso(&exports->symbols) ? elf_image_section_at(image, target) : NULL;
    const char *name = NULL;
    for (size_t at = 0; text && at < text->stored.size; at++) {
        struct bytes code = {text->stored.data + at, text->stored.size - at};
        struct branch branch = branch_at(image, elf_image_cursor(image, code), text->address + at);
        if (branch.kind == NONE || branch.target != target)
            continue;
        struct symbol stub;
        bool ends_an_export = branch.kind != CALL &&
                              symbol_table_find(exports, text->address + at, &stub) &&
                              stub.start + stub.size == branch.next;
        if (ends_an_export && !name)
            name = stub.name;
        else if (ends_an_export || branch.kind != SHORT_JUMP)
            return NULL;
    }
    return name;
}
