/* Source lines and inlined functions of an ELF file, which also serves as its own .dwp package. */
#include "fuzz.h"

#include "debuginfo/inlines.h"
#include "debuginfo/line_index.h"
#include "debuginfo/program_dwarf.h"
#include "debuginfo/source_index.h"
#include "debuginfo/split.h"

enum { RANGES_MAX = 8, PLACES = 16 };

static void look_up(struct source_index *index, const struct address_range *range)
{
    AUTO(vec) source_frame_vec frames = {0};
    for (uint64_t i = 0; i < PLACES; i++) {
        uint64_t address = range->start + (range->end - range->start) / PLACES * i;
        if (!fuzz_ok(source_index_find(index, address, &frames)))
            continue;
        VEC_EACH (frame, &frames)
            if ((frame->file && strlen(frame->file) == SIZE_MAX) ||
                !frame->function != (frame == &VEC_LAST(&frames)))
                abort();
    }
}

static void look_up_lines(struct elf_object *object, const address_range_vec *code)
{
    AUTO(line_index) struct line_index *index = NULL;
    if (!fuzz_ok(line_index_open(object, &index)) || !index)
        return;
    for (size_t i = 0; i < MIN(code->count, RANGES_MAX); i++) {
        struct source_frame line;
        bool is_sure = false;
        uint64_t address = code->items[i].start / 2 + code->items[i].end / 2;
        if (fuzz_ok(line_index_find(index, address, &line, &is_sure)) && line.file &&
            strlen(line.file) == SIZE_MAX)
            abort();
    }
}

static void read_as_package(const struct program_dwarf *dwarf, const struct dwarf_unit *skeleton)
{
    struct split_search search = {"/", "/", .package = dwarf->image};
    AUTO(split_unit) struct split_unit split = {0};
    AUTO(inline_index) struct inline_index inlines = {0};
    if (!fuzz_ok(split_unit_open(&search, skeleton, &split)) || !split.unit ||
        !fuzz_ok(inline_index_read(&inlines, split.unit)) || !inlines.functions.count)
        return;
    const struct address_range *function = inlines.functions.items;
    const struct inlined_call *call = NULL;
    const char *name = NULL;
    if (fuzz_ok(inline_index_find(&inlines, (function->start + function->end) / 2, &call)) && call)
        fuzz_ok(inlined_call_name(&inlines, call, &name));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct search_paths nowhere = {.symfs = "/nonexistent"};
    AUTO(elf_object) struct elf_object *object = NULL;
    AUTO(program_dwarf) struct program_dwarf dwarf = {0};
    AUTO(source_index) struct source_index *index = NULL;
    if (!fuzz_ok(elf_object_open_memory((struct bytes){data, size}, "input", &nowhere, &object)) ||
        !fuzz_ok(program_dwarf_load(&dwarf, object, SECTIONS_OF_SOURCE, NULL)) ||
        !fuzz_ok(source_index_open(object, true, NULL, NULL, &index)) || !index)
        return 0;
    for (size_t i = 0; i < MIN(dwarf.code.count, RANGES_MAX); i++)
        look_up(index, &dwarf.code.items[i]);
    look_up_lines(object, &dwarf.code);
    if (dwarf.file.units.items[0].split_name)
        read_as_package(&dwarf, &dwarf.file.units.items[0]);
    return 0;
}
