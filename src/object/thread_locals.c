#include "object/thread_locals.h"

#include "object/elf_files.h"

enum { AARCH64_CONTROL_BLOCK_SIZE = 16 };

/* x86-64 puts the block below the thread pointer, and aarch64 above it. */
uint64_t thread_block_offset(struct elf_object *object)
{
    const struct elf_image *image = elf_object_main_file(object);
    uint64_t start = UINT64_MAX, end = 0, alignment = 1;
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (!(section->flags & SHF_TLS))
            continue;
        start = MIN(start, section->address);
        end = MAX(end, section->address + section->size);
        alignment = MAX(alignment, section->alignment);
    }
    if (image->machine == EM_AARCH64)
        return ALIGN_UP(AARCH64_CONTROL_BLOCK_SIZE, alignment);
    return start - ALIGN_UP(end, alignment);
}

struct entry {
    struct symbol symbol;
    bool is_thread_local, is_defined;
};

static struct entry read_entry(struct cursor *in, struct bytes names)
{
    const char *name = string_at(names, cursor_u32(in));
    uint8_t info = cursor_u8(in);
    cursor_u8(in);
    uint16_t section = cursor_u16(in);
    uint64_t start = cursor_u64(in);
    uint64_t size = cursor_u64(in);
    return (struct entry){
        {start, size, name, SOURCE_SYMTAB}, ELF64_ST_TYPE(info) == STT_TLS, section != SHN_UNDEF};
}

/* Leaves both empty if the file has no such table. */
static struct error *open_table(struct elf_image *image, uint32_t type, struct cursor *entries,
                                struct bytes *names)
{
    struct elf_section *table = image ? elf_image_section_of_type(image, type) : NULL;
    struct bytes contents = {0};
    *entries = cursor_over(NULL, 0);
    *names = contents;
    if (!table || table->link >= image->section_count)
        return NULL;
    TRY(elf_image_contents(image, table, &contents));
    TRY(elf_image_contents(image, &image->sections[table->link], names));
    *entries = elf_image_cursor(image, contents);
    *names = string_table(*names);
    return NULL;
}

static struct error *search_table(struct elf_image *image, uint32_t type, uint64_t position,
                                  struct symbol *out)
{
    struct cursor in;
    struct bytes names;
    TRY(open_table(image, type, &in, &names));
    while (out->source == SOURCE_NONE && cursor_left(&in) >= sizeof(Elf64_Sym)) {
        struct entry entry = read_entry(&in, names);
        if (entry.is_thread_local && entry.is_defined &&
            position - entry.symbol.start < entry.symbol.size)
            *out = entry.symbol;
    }
    return NULL;
}

struct error *thread_local_at(struct elf_object *object, uint64_t position, struct symbol *out)
{
    struct elf_image *image = elf_object_main_file(object), *debug = NULL;
    *out = (struct symbol){0};
    if (!image->is_64)
        return NULL;
    TRY(elf_object_debug_file(object, &debug));
    TRY(search_table(image, SHT_SYMTAB, position, out));
    TRY(search_table(debug == image ? NULL : debug, SHT_SYMTAB, position, out));
    return search_table(image, SHT_DYNSYM, position, out);
}

static struct elf_relocation relocation_at(const struct elf_image *image, uint64_t address)
{
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        struct cursor in = elf_image_cursor(image, section->stored);
        while (section_is_dynamic_relocations(section) && cursor_left(&in)) {
            struct elf_relocation relocation = elf_image_relocation(image, section, &in);
            if (relocation.address == address && !in.overrun)
                return relocation;
        }
    }
    return (struct elf_relocation){0};
}

struct error *thread_slot_at(struct elf_object *object, uint64_t address, struct thread_slot *out)
{
    struct elf_image *image = elf_object_main_file(object);
    const struct elf_section *section = elf_image_section_at(image, address);
    *out = (struct thread_slot){0};
    if (!image->is_64 || !section || strncmp(section->name, ".got", strlen(".got")) != 0)
        return NULL;
    struct elf_relocation relocation = relocation_at(image, address);
    bool is_arm = image->machine == EM_AARCH64;
    bool is_offset = relocation.type == (is_arm ? R_AARCH64_TLS_TPREL : R_X86_64_TPOFF64);
    bool is_module = relocation.type == (is_arm ? R_AARCH64_TLS_DTPMOD : R_X86_64_DTPMOD64);
    bool is_descriptor = relocation.type == (is_arm ? R_AARCH64_TLSDESC : R_X86_64_TLSDESC);
    if (!is_offset && !is_module && !is_descriptor)
        return NULL;
    *out = (struct thread_slot){is_offset ? THREAD_SLOT_OFFSET : THREAD_SLOT_ARGUMENT,
                                relocation.addend};
    struct cursor in = elf_image_cursor(image, elf_image_bytes_at(image, address + sizeof address));
    /* For a variable of the file's own, the linker has put its position in the next slot. */
    if (is_module && !relocation.symbol)
        out->position = cursor_u64(&in);
    if (!relocation.symbol)
        return NULL;
    struct bytes names;
    TRY(open_table(image, SHT_DYNSYM, &in, &names));
    cursor_take_array(&in, relocation.symbol, sizeof(Elf64_Sym));
    struct entry entry = read_entry(&in, names);
    if (entry.is_defined)
        out->position += entry.symbol.start;
    else
        out->imported = entry.symbol.name;
    return NULL;
}
