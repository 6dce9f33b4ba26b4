#include "fuzz.h"
#include "object/zip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(arena) struct arena arena = {0};
    for (size_t offset = 0; offset < size; offset += size / 8 + 1) {
        struct zip_member member;
        if (fuzz_ok(zip_find_elf((struct bytes){data, size}, offset, &arena, &member)) &&
            member.offset + member.size > size)
            abort();
    }
    return 0;
}
