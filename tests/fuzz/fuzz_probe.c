/* The syntax of probes, of ranges of lines and of name filters. */
#include "fuzz.h"

#include "probe/probe_syntax.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(heap) char *text = fuzz_string_of(data, size);
    AUTO(arena) struct arena arena = {0};
    struct probe_spec spec;
    if (fuzz_ok(probe_spec_parse(&arena, text, &spec))) {
        if (spec.place != PROBE_AT_ADDRESS && !spec.function && !spec.file)
            abort();
        if (spec.event && !probe_name_is_valid(spec.event))
            abort();
        for (size_t i = 0; i < spec.argument_count; i++)
            if (!*spec.arguments[i].expression || strpbrk(spec.arguments[i].expression, " \t\n"))
                abort();
    }
    struct line_range range;
    if (fuzz_ok(line_range_parse(&arena, text, &range)) &&
        (range.first > range.last || (!range.function && !range.file)))
        abort();
    if (fuzz_ok(name_filter_check(text)))
        name_filter_matches(text, "probe_app:find_L4");
    return 0;
}
