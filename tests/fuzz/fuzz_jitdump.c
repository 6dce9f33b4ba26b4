#include "jit_lookups.h"
#include "object/jit_elf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    struct jitdump_header header;
    uint64_t position = 0;
    /* In two steps, as a growing file is read. */
    fuzz_ok(jitdump_parse((struct bytes){data, size / 2}, "half", &position, &header, &arena,
                          &entries));
    fuzz_ok(
        jitdump_parse((struct bytes){data, size}, "whole", &position, &header, &arena, &entries));
    look_up_entries(&entries);
    VEC_EACH (entry, &entries) {
        AUTO(output) struct output image = {0};
        struct build_id id;
        if (entry->name && entry->size <= size)
            fuzz_ok(jit_elf_build(entry, ARCH_X86_64, &image, &id));
    }
    return 0;
}
