/* An ELF file whose code is traced and whose DWARF is asked for the types of its operands. */
#include "fuzz.h"

#include "debuginfo/referent.h"
#include "object/elf_files.h"
#include "object/function_flows.h"

enum { BYTES_MAX = 1024 };

static void describe(struct referent *referent)
{
    AUTO(output) struct output text = {0};
    struct type_place field;
    if (!referent->has_type)
        return;
    type_format(&referent->place.type, &text);
    if (type_find_field(&referent->place, &text, &field))
        type_format(&field.type, &text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct search_paths search = {.symfs = "/nonexistent"};
    AUTO(elf_object) struct elf_object *object = NULL;
    AUTO(debuginfo) struct debuginfo *info = NULL;
    if (!fuzz_ok(elf_object_open_memory((struct bytes){data, size}, "input", &search, &object)) ||
        !fuzz_ok(debuginfo_open(object, NULL, &info)))
        return 0;
    AUTO(function_flows) struct function_flows flows = {object};
    AUTO(globals) struct globals globals = {info};
    const struct elf_section *text = elf_image_section(elf_object_main_file(object), ".text");
    for (uint64_t offset = 0; text && offset < MIN(text->size, BYTES_MAX); offset++) {
        const struct code_flow *flow = NULL;
        size_t index = 0;
        struct referent referent;
        if (fuzz_ok(function_flows_find(&flows, text->address + offset, &flow)) && flow &&
            code_flow_find(flow, text->address + offset, &index) &&
            effect_uses_memory(&flow->instructions.items[index]) &&
            fuzz_ok(referent_of_operand(object, &globals, flow, index, &referent)))
            describe(&referent);
    }
    return 0;
}
