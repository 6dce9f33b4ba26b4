/* Headers, symbol tables, PLTs, compressed sections, MiniDebugInfo and the bounds of unwind
 * entries. */
#include "fuzz.h"
#include "object/elf_files.h"

enum { ADDRESSES_PER_RANGE = 4, RANGES = 40 };

static void look_up(struct elf_object *object, uint64_t start, uint64_t size)
{
    for (uint64_t i = 0; i < ADDRESSES_PER_RANGE; i++) {
        uint64_t address = start + size / ADDRESSES_PER_RANGE * i;
        struct symbol symbol = {0};
        if (fuzz_ok(elf_object_symbol(object, address, &symbol)) && !symbol.source)
            fuzz_ok(elf_object_guess(object, address, &symbol));
        if (symbol.source && address - symbol.start >= symbol.size)
            abort();
        struct bytes code = elf_object_bytes_at(object, address);
        if (code.size)
            (void)*(const volatile uint8_t *)&code.data[code.size - 1];
    }
}

static struct error *read_name(void *total, const struct symbol *symbol,
                               UNUSED enum symbol_kind kind)
{
    *(size_t *)total += strlen(symbol->name);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(elf_object) struct elf_object *object = NULL;
    if (!fuzz_ok(elf_object_open_memory((struct bytes){data, size}, "[input]", NULL, &object)))
        return 0;
    struct elf_image *image = elf_object_main_file(object);
    for (size_t i = 0; i < MIN(image->section_count, RANGES); i++) {
        struct bytes contents;
        fuzz_ok(elf_image_contents(image, &image->sections[i], &contents));
        look_up(object, image->sections[i].address, image->sections[i].size);
    }
    for (size_t i = 0; i < MIN(image->segment_count, RANGES); i++)
        look_up(object, image->segments[i].address, image->segments[i].memory_size);
    size_t total = 0;
    struct symbol symbol;
    const struct frame_table *frames = NULL;
    fuzz_ok(elf_object_each_symbol(object, read_name, &total));
    fuzz_ok(elf_object_symbol_named(object, "f", &symbol));
    fuzz_ok(elf_object_debug_frame(object, &frames));
    return 0;
}
