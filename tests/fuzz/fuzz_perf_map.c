#include "jit_lookups.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(arena) struct arena arena = {0};
    AUTO(vec) jit_entry_vec entries = {0};
    if (fuzz_ok(perf_map_parse((struct bytes){data, size}, &arena, &entries)))
        look_up_entries(&entries);
    return 0;
}
