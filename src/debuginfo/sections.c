#include "debuginfo/sections.h"

#include "base/workers.h"

#include <stdio.h>

enum { WORTH_A_THREAD = 128 << 10 };

static const char *const names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists", [DEBUG_LOC] = ".debug_loc",
    [DEBUG_LOCLISTS] = ".debug_loclists", [DEBUG_TYPES] = ".debug_types",
};

const char *dwarf_section_name(enum dwarf_section section)
{
    return names[section];
}

/* How many bytes of an absolute address a relocation writes; 0 for any other kind. */
static size_t relocation_size(unsigned machine, uint64_t type)
{
    if (machine == EM_X86_64)
        return type == R_X86_64_64 ? 8 : type == R_X86_64_32 || type == R_X86_64_32S ? 4 : 0;
    if (machine == EM_AARCH64)
        return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
    if (machine == EM_S390)
        return type == R_390_64 ? 8 : type == R_390_32 ? 4 : 0;
    return 0;
}

static uint64_t symbol_address(const struct elf_image *image, struct bytes symbols, uint64_t index)
{
    struct cursor in = elf_image_cursor(image, symbols);
    cursor_take_array(&in, index, sizeof(Elf64_Sym));
    cursor_take(&in, offsetof(Elf64_Sym, st_shndx));
    uint16_t section = cursor_u16(&in);
    return cursor_u64(&in) +
           (section < image->section_count ? image->sections[section].address : 0);
}

static void apply_relocations(const struct elf_image *image, const struct elf_section *table,
                              uint8_t *data, size_t size)
{
    bool big_endian = image->bytes.data[EI_DATA] == ELFDATA2MSB;
    struct cursor in = elf_image_cursor(image, table->stored);
    while (cursor_left(&in) >= sizeof(Elf64_Rela)) {
        uint64_t offset = cursor_u64(&in), info = cursor_u64(&in), addend = cursor_u64(&in);
        size_t width = relocation_size(image->machine, ELF64_R_TYPE(info));
        if (offset > size || width > size - offset)
            continue;
        uint64_t value =
            symbol_address(image, image->sections[table->link].stored, ELF64_R_SYM(info)) + addend;
        for (size_t i = 0; i < width; i++, value >>= 8)
            data[offset + (big_endian ? width - 1 - i : i)] = (uint8_t)value;
    }
}

static struct error *relocate(const struct elf_image *image, const struct elf_section *section,
                              struct arena *arena, struct bytes *contents)
{
    for (size_t i = 0; i < image->section_count && contents->size; i++) {
        const struct elf_section *table = &image->sections[i];
        if (table->type != SHT_RELA || table->info != (size_t)(section - image->sections) ||
            table->link >= image->section_count)
            continue;
        uint8_t *copy = arena_copy(arena, contents->data, contents->size);
        TRY_ALLOC(copy);
        apply_relocations(image, table, copy, contents->size);
        contents->data = copy;
        break;
    }
    return NULL;
}

/* In a .dwo file, gcc puts each type unit in a .debug_info of its own before the main one. */
static struct elf_section *last_section_named(const struct elf_image *image, const char *name)
{
    for (size_t i = image->section_count; i--;)
        if (image->sections[i].stored.size && !strcmp(image->sections[i].name, name))
            return &image->sections[i];
    return elf_image_section(image, name);
}

static void find_code(const struct elf_image *image, struct dwarf_sections *out)
{
    out->code_start = UINT64_MAX;
    for (size_t i = 0; i < image->section_count; i++) {
        const struct elf_section *section = &image->sections[i];
        if (section->flags & SHF_EXECINSTR && section->size) {
            out->code_start = MIN(out->code_start, section->address);
            out->code_end = MAX(out->code_end, section->address + section->size);
        }
    }
}

struct loading {
    struct elf_image *image;
    struct elf_section *sections[DEBUG_SECTION_COUNT];
    struct bytes *contents;
};

static struct error *load_section(void *context, UNUSED unsigned worker, size_t index)
{
    const struct loading *loading = context;
    return elf_image_contents(loading->image, loading->sections[index], &loading->contents[index]);
}

struct error *dwarf_sections_load(struct elf_image *image, const char *suffix,
                                  struct section_range wanted, struct arena *arena,
                                  struct dwarf_sections *out)
{
    *out = (struct dwarf_sections){.swapped = image->swapped,
                                   .is_from_bolt = elf_image_section(image, ".note.bolt_info")};
    find_code(image, out);
    struct loading loading = {image, .contents = out->of};
    unsigned large = 0;
    for (unsigned i = wanted.first; i < wanted.end; i++) {
        char name[sizeof ".debug_str_offsets.dwo"];
        snprintf(name, sizeof name, "%s%s", names[i], suffix);
        struct elf_section *section = loading.sections[i] = last_section_named(image, name);
        large += section && section->flags & SHF_COMPRESSED && section->size >= WORTH_A_THREAD;
    }
    TRY(workers_run(large > 1 ? MIN(large, workers_count(0)) : 1, wanted.end, load_section,
                    &loading));
    for (unsigned i = wanted.first; i < wanted.end; i++)
        if (loading.sections[i] && image->type == ET_REL && image->is_64)
            TRY(relocate(image, loading.sections[i], arena, &out->of[i]));
    return NULL;
}
