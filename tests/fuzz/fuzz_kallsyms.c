#include "fuzz.h"
#include "object/kernel.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(fuzz_file) struct fuzz_file file = fuzz_file_of(data, size);
    const uint64_t text = UINT64_C(0xffffffff9a200000);
    const struct kernel_module module = {"[brd]", UINT64_C(0xffffffffc0900000), 0x4000};
    /* With a release that is not ours, a refused list does not lead on to /proc/kallsyms. */
    const struct kernel_options options = {.kallsyms = file.path,
                                           .release = "another",
                                           .reference_name = "_text",
                                           .reference_address = size % 8 ? text : 0,
                                           .end_address = size % 2 ? text + 0x310 : 0};
    struct kernel *kernel = NULL;
    if (!fuzz_ok(kernel_open(&options, &kernel)))
        return 0;
    for (unsigned i = 0; i < 64; i++) {
        const struct kernel_module *in = i % 2 ? &module : NULL;
        uint64_t address = (in ? module.start : text) + i * 0x20;
        struct symbol symbol;
        enum reason reason = REASON_NONE;
        if (fuzz_ok(kernel_symbol(kernel, in, address, &symbol, &reason)) &&
            (symbol.source ? address - symbol.start >= symbol.size || !symbol.name[0] : !reason))
            abort();
    }
    kernel_close(kernel);
    return 0;
}
