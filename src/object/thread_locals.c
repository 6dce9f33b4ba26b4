#include "object/thread_locals.h"

#include "object/elf_files.h"

enum { AARCH64_CONTROL_BLOCK_SIZE = 16 };

/* x86-64 puts the block below the thread pointer, and aarch64 above it. */
static uint64_t block_offset(const struct elf_image *image)
{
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

static struct error *search_table(struct elf_image *image, uint32_t type, uint64_t position,
                                  struct symbol *out)
{
    struct elf_section *table = image ? elf_image_section_of_type(image, type) : NULL;
    if (out->source != SOURCE_NONE || !table || table->link >= image->section_count)
        return NULL;
    struct bytes entries, names;
    TRY(elf_image_contents(image, table, &entries));
    TRY(elf_image_contents(image, &image->sections[table->link], &names));
    for (struct cursor in = elf_image_cursor(image, entries);
         cursor_left(&in) >= sizeof(Elf64_Sym);) {
        uint32_t name_offset = cursor_u32(&in);
        uint8_t info = cursor_u8(&in);
        cursor_u8(&in);
        uint16_t section = cursor_u16(&in);
        uint64_t start = cursor_u64(&in);
        uint64_t size = cursor_u64(&in);
        if (ELF64_ST_TYPE(info) != STT_TLS || section == SHN_UNDEF || position - start >= size)
            continue;
        struct cursor name = elf_image_cursor(image, names);
        cursor_take(&name, name_offset);
        *out = (struct symbol){start, size, cursor_string(&name), SOURCE_SYMTAB};
        break;
    }
    return NULL;
}

struct error *thread_local_at(struct elf_object *object, uint64_t offset, struct symbol *out,
                              uint64_t *depth)
{
    struct elf_image *image = elf_object_main_file(object), *debug = NULL;
    uint64_t position = offset - block_offset(image);
    *out = (struct symbol){0};
    if (!image->is_64)
        return NULL;
    TRY(elf_object_debug_file(object, &debug));
    TRY(search_table(image, SHT_SYMTAB, position, out));
    TRY(search_table(debug == image ? NULL : debug, SHT_SYMTAB, position, out));
    TRY(search_table(image, SHT_DYNSYM, position, out));
    *depth = position - out->start;
    return NULL;
}
