#include "fuzz.h"
#include "machine/naming/simpleperf.h"
#include "perfdata/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint32_t forms[] = {FEATURE_SIMPLEPERF_FILES, FEATURE_SIMPLEPERF_FILES2};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct feature feature = {forms[i], {data, size}};
        struct recording_header header = {.features = {&feature, 1}};
        AUTO(simpleperf_symbols) struct simpleperf_symbols symbols = {0};
        AUTO(vec) symbol_vec kernel = {0};
        if (!fuzz_ok(simpleperf_read(&header, &symbols, &kernel)))
            continue;
        const struct simpleperf_file *file = simpleperf_find(&symbols, "/app");
        if (file)
            symbols_find(&file->symbols, file->code_address);
    }
    return 0;
}
