#include "object/plt.h"

#include "base/table.h"
#include "object/symbol_table.h"

#include <endian.h>

/* What a stub's instructions refer to. */
struct reference {
    enum { NOTHING, SLOT, RELOCATION_OFFSET } kind;
    uint64_t value;
};

struct plt_reader {
    const struct elf_image *image;
    const struct elf_section *jump_relocations;
    uint64_t got;                    /* what %ebx holds in i386 code */
    uint64_t slots_start, slots_end; /* Most relocations are of other data than the GOT's. */
    struct table slots;              /* a slot's address -> 1 + its index in `callees` */
    plt_stub_vec callees;
};

static bool is_plt(const struct elf_section *section)
{
    static const char *const names[] = {".plt", ".plt.sec", ".plt.got", ".plt.bnd", ".iplt"};
    bool may_be = section->flags & SHF_EXECINSTR && strstr(section->name, "plt");
    for (size_t i = 0; may_be && i < COUNT_OF(names); i++)
        if (!strcmp(section->name, names[i]))
            return true;
    return false;
}

const struct elf_section *plt_section_at(const struct elf_image *image, uint64_t address)
{
    const struct elf_section *section = elf_image_section_at(image, address);
    return section && is_plt(section) ? section : NULL;
}

static bool skip(struct cursor *in, const char *opcode)
{
    size_t size = strlen(opcode);
    return cursor_left(in) >= size && !memcmp(in->at, opcode, size) && cursor_take(in, size);
}

static struct reference decode_x86(const struct plt_reader *reader, struct cursor in,
                                   uint64_t address)
{
    const uint8_t *start = in.at;
    bool is_i386 = reader->image->machine == EM_386;
    bool has_endbr = skip(&in, is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
    if (has_endbr && skip(&in, "\x68")) { /* push: the lazy half of a stub in .plt.sec */
        uint64_t operand = cursor_u32(&in);
        uint64_t scale = is_i386                ? 1
                         : reader->image->is_64 ? sizeof(Elf64_Rela)
                                                : sizeof(Elf32_Rela);
        return (struct reference){RELOCATION_OFFSET, operand * scale};
    }
    if (skip(&in, "\x41\xbb")) /* mold: mov $index, %r11d */
        cursor_u32(&in);
    skip(&in, "\xf2");                    /* bnd */
    if (is_i386 && skip(&in, "\xff\xa3")) /* jmp *offset(%ebx) */
        return (struct reference){SLOT, (uint32_t)(reader->got + cursor_u32(&in))};
    /* jmp *slot, or a retpoline's mov slot, %r11 */
    if (!skip(&in, "\xff\x25") && !skip(&in, "\x4c\x8b\x1d"))
        return (struct reference){NOTHING};
    uint32_t operand = cursor_u32(&in);
    uint64_t next = address + (uint64_t)(in.at - start);
    return (struct reference){SLOT, is_i386 ? operand : next + (uint64_t)(int32_t)operand};
}

static struct reference decode_aarch64(struct cursor in, uint64_t address)
{
    in.swapped = BYTE_ORDER == BIG_ENDIAN; /* instructions are always little-endian */
    if (skip(&in, "\x5f\x24\x03\xd5"))     /* bti c */
        address += sizeof(uint32_t);
    uint32_t adrp = cursor_u32(&in);
    uint32_t load = cursor_u32(&in);
    /* adrp x16, page; ldr x17, [x16, #offset] */
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return (struct reference){NOTHING};
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    uint64_t distance = (uint64_t)(int32_t)(pages << 11) * 2;
    return (struct reference){SLOT,
                              (address & ~UINT64_C(0xfff)) + distance + (load >> 10 & 0xfff) * 8};
}

static struct reference decode_arm(struct cursor in, uint64_t address)
{
    uint32_t high = cursor_u32(&in);
    uint32_t middle = cursor_u32(&in);
    uint32_t low = cursor_u32(&in);
    /* add ip, pc, #high << 20; add ip, ip, #middle << 12; ldr pc, [ip, #low]! */
    if (high >> 8 != 0xe28fc6 || middle >> 8 != 0xe28cca || low >> 12 != 0xe5bcf)
        return (struct reference){NOTHING};
    return (struct reference){
        SLOT, address + 8 + ((high & 0xff) << 20 | (middle & 0xff) << 12 | (low & 0xfff))};
}

static struct reference decode_s390(struct cursor in, uint64_t address)
{
    if (!skip(&in, "\xc0\x10")) /* larl %r1, slot */
        return (struct reference){NOTHING};
    return (struct reference){SLOT, address + (uint64_t)(int32_t)cursor_u32(&in) * 2};
}

static struct reference decode(const struct plt_reader *reader, struct cursor in, uint64_t address)
{
    switch (reader->image->machine) {
    case EM_X86_64:
    case EM_386:
        return decode_x86(reader, in, address);
    case EM_AARCH64:
        return decode_aarch64(in, address);
    case EM_ARM:
        return decode_arm(in, address);
    case EM_S390:
        return decode_s390(in, address);
    default:
        return (struct reference){NOTHING};
    }
}

static bool is_ifunc_relocation(unsigned machine, uint64_t type)
{
    return (machine == EM_X86_64 && type == R_X86_64_IRELATIVE) ||
           (machine == EM_386 && type == R_386_IRELATIVE) ||
           (machine == EM_AARCH64 && type == R_AARCH64_IRELATIVE) ||
           (machine == EM_ARM && type == R_ARM_IRELATIVE) ||
           (machine == EM_S390 && type == R_390_IRELATIVE);
}

static struct error *read_relocations(struct plt_reader *reader, const struct elf_section *section)
{
    const struct elf_image *image = reader->image;
    struct elf_symbols symbols = elf_symbols_in(
        image, section->link < image->section_count ? &image->sections[section->link] : NULL);
    struct cursor in = elf_image_cursor(image, section->stored);
    while (cursor_left(&in)) {
        struct elf_relocation relocation = elf_image_relocation(image, section, &in);
        if (relocation.address < reader->slots_start || relocation.address >= reader->slots_end)
            continue;
        struct plt_stub callee = {.resolver = relocation.addend};
        if (!is_ifunc_relocation(image->machine, relocation.type)) {
            if (!relocation.symbol)
                continue;
            callee.callee = elf_symbols_at(&symbols, relocation.symbol).name;
        } else if (section->type == SHT_REL) {
            struct cursor slot =
                elf_image_cursor(image, elf_image_bytes_at(image, relocation.address));
            callee.resolver = elf_image_word(image, &slot);
        }
        TRY_ALLOC(VEC_PUSH(&reader->callees, callee));
        TRY_ALLOC(table_put(&reader->slots, relocation.address, reader->callees.count));
    }
    return NULL;
}

/* 1 + an index in `callees`, or 0. */
static uint64_t callee_of(const struct plt_reader *reader, struct reference reference)
{
    if (reference.kind == RELOCATION_OFFSET && reader->jump_relocations) {
        struct cursor in = elf_image_cursor(reader->image, reader->jump_relocations->stored);
        cursor_take(&in, reference.value);
        reference = (struct reference){SLOT, elf_image_word(reader->image, &in)};
    }
    return reference.kind == SLOT ? table_get(&reader->slots, reference.value) : 0;
}

/* A stub starts wherever the code refers to another slot, and lasts until the next one does. */
static struct error *read_stubs(const struct plt_reader *reader, const struct elf_section *section,
                                plt_stub_vec *stubs)
{
    enum { LARGEST_STUB = 32 };
    unsigned machine = reader->image->machine;
    size_t step = machine == EM_AARCH64 || machine == EM_ARM ? 4 : 8;
    uint64_t previous = 0;
    for (size_t at = 0; at < section->stored.size; at += step) {
        struct bytes code = {section->stored.data + at, section->stored.size - at};
        struct cursor in = elf_image_cursor(reader->image, code);
        uint64_t address = section->address + at;
        uint64_t callee = callee_of(reader, decode(reader, in, address));
        if (!callee || callee == previous)
            continue;
        if (previous)
            VEC_LAST(stubs).size = MIN(VEC_LAST(stubs).size, address - VEC_LAST(stubs).start);
        struct plt_stub stub = reader->callees.items[callee - 1];
        stub.start = address;
        stub.size = MIN(code.size, LARGEST_STUB);
        TRY_ALLOC(VEC_PUSH(stubs, stub));
        previous = callee;
    }
    return NULL;
}

static int compare_stubs(const void *left, const void *right)
{
    return COMPARE(((const struct plt_stub *)left)->start, ((const struct plt_stub *)right)->start);
}

static void plt_reader_cleanup(struct plt_reader *reader)
{
    table_cleanup(&reader->slots);
    vec_cleanup(&reader->callees);
}

struct error *plt_read(const struct elf_image *image, plt_stub_vec *stubs)
{
    AUTO(plt_reader) struct plt_reader reader = {.image = image};
    reader.jump_relocations =
        elf_image_section(image, image->machine == EM_386 ? ".rel.plt" : ".rela.plt");
    const struct elf_section *got = elf_image_section(image, ".got.plt");
    got = got ? got : elf_image_section(image, ".got");
    reader.got = got ? got->address : 0;
    reader.slots_start = UINT64_MAX;
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (!strstr(section->name, "got") || section->flags & SHF_EXECINSTR)
            continue;
        reader.slots_start = MIN(reader.slots_start, section->address);
        reader.slots_end = MAX(reader.slots_end, section->address + section->size);
    }

    for (size_t i = 0; i < image->section_count; i++)
        if (section_is_dynamic_relocations(&image->sections[i]))
            TRY(read_relocations(&reader, &image->sections[i]));
    for (size_t i = 0; i < image->section_count; i++)
        if (is_plt(&image->sections[i]))
            TRY(read_stubs(&reader, &image->sections[i], stubs));
    VEC_SORT(stubs, compare_stubs);
    return NULL;
}
