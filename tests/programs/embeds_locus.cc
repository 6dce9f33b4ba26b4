// Uses liblocus from C++: prints the name of one of its own functions, demangled and not.
#include <cstdio>
#include <initializer_list>
#include <locus/locus.h>
#include <memory>

namespace app
{
template <class T> __attribute__((noinline)) T twice(T value)
{
    return value + value;
}
} // namespace app

int main()
{
    for (uint64_t flags : {0, +LOCUS_NO_DEMANGLE}) {
        locus_options options{};
        options.size = sizeof options;
        options.flags = flags;
        locus_symbolizer *opened = nullptr;
        if (locus_symbolizer_open_process(0, &options, &opened))
            return 1;
        std::unique_ptr<locus_symbolizer, void (*)(locus_symbolizer *)> symbolizer(
            opened, locus_symbolizer_close);
        const locus_location *location = nullptr;
        auto address = reinterpret_cast<uintptr_t>(&app::twice<int>);
        if (locus_symbolizer_resolve(symbolizer.get(), address, LOCUS_ADDRESS_CODE, &location))
            return 1;
        std::puts(locus_location_name(location));
    }
}
