#include "fuzz.h"
#include "object/go_pclntab.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct elf_section sections[] = {
        {.name = ".text", .address = 0x1000, .size = 0x40, .stored = {data, size}},
        {.name = ".go.buildinfo", .stored = {data, size}},
        {.name = size % 4 ? ".gopclntab" : ".data.rel.ro", .stored = {data, size}},
    };
    for (unsigned form = 0; form < 4; form++) {
        struct elf_image image = {.is_64 = form & 1,
                                  .swapped = form & 2,
                                  .sections = sections,
                                  .section_count = COUNT_OF(sections)};
        struct go_pclntab table;
        go_pclntab_open(&image, &table);
        for (uint64_t row = 0; row < table.count; row++) {
            struct symbol symbol;
            if (go_pclntab_function(&table, row, &symbol) &&
                go_pclntab_find(&table, symbol.start, &symbol) && strlen(symbol.name) >= size)
                abort();
        }
    }
    return 0;
}
