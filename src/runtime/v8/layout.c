#include "runtime/v8/layout.h"

#include "base/cursor.h"

#include <stdio.h>

const struct v8_release *v8_release_of(int32_t major, int32_t minor)
{
    /* The columns are those of the struct. The rows are Node 18, 20, 22 and 24. */
    static const struct v8_release releases[] = {
        {10, 2, 128, 0, 16, 24, 48, 40, 2, 6, 7, 32, 0, 0, 16, 0},
        {11, 3, 16, 8, 16, 24, 48, 56, 2, 6, 7, 32, 0, 0, 16, 0},
        {12, 4, 32, 8, 8, 16, 48, 52, 2, 6, 7, 24, 0, 8, 24, 0},
        {13, 6, 32, 8, 8, 16, 52, 56, 3, 7, 8, 24, 32, 8, 64, 4},
    };
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].major == major && releases[i].minor == minor)
            return &releases[i];
    return NULL;
}

struct constants {
    struct v8_layout layout;
    int32_t major, minor, tagged_size;
};

/* A name that ends in "__" is a prefix, because the field's C++ type follows it. */
static const struct constant {
    const char *name, *other_name;
    size_t offset;
    bool is_optional;
} wanted[] = {
#define AT(field) .offset = offsetof(struct constants, field)
    {"TaggedSize", AT(tagged_size)},
    {"FirstNonstringType", AT(layout.type.first_non_string)},
    {"CodeKindBaseline", AT(layout.kind_baseline)},
    {"type_BytecodeArray__", AT(layout.type.bytecode)},
    {"type_Code__", AT(layout.type.code)},
    {"type_DebugInfo__", AT(layout.type.debug_info)},
    {"type_InstructionStream__", AT(layout.type.stream), .is_optional = true},
    {"type_InterpreterData__", AT(layout.type.interpreter_data)},
    {"type_Map__", AT(layout.type.map)},
    {"type_ScopeInfo__", AT(layout.type.scope_info)},
    {"type_Script__", AT(layout.type.script)},
    {"type_SharedFunctionInfo__", AT(layout.type.shared)},
    {"type_SharedFunctionInfoWrapper__", AT(layout.type.shared_wrapper), .is_optional = true},
    {"type_WeakArrayList__", AT(layout.type.weak_list)},
    {"class_BytecodeArray__data__", AT(layout.bytecode_data)},
    {"class_JSFunction__shared__", AT(layout.function_shared)},
    {"class_Map__instance_type__", AT(layout.map_type)},
    {"class_Script__name__", AT(layout.script_name)},
    {"class_Script__source__", AT(layout.script_source)},
    {"class_SharedFunctionInfo__name_or_scope_info__", AT(layout.shared_name)},
    {"class_SharedFunctionInfo__script__", "class_SharedFunctionInfo__script_or_debug_info__",
     AT(layout.shared_script)},
    {"scopeinfo_idx_first_vars", AT(layout.scope_locals)},
    {"off_fp_context", AT(layout.frame_context)},
    {"off_fp_function", AT(layout.frame_function)},
    {"off_fp_bytecode_array", AT(layout.frame_bytecode)},
    {"off_fp_bytecode_offset", AT(layout.frame_offset)},
#undef AT
};

struct search {
    struct elf_object *elf;
    struct constants constants;
    bool is_found[COUNT_OF(wanted)];
};

static bool matches(const char *name, const char *pattern)
{
    size_t length = pattern ? strlen(pattern) : 0;
    return length && !strncmp(name, pattern, length) &&
           (!name[length] || pattern[length - 1] == '_');
}

/* A constant of 0 is in no segment of the file, and so reads as 0 here too. */
static int32_t value_of(const struct search *search, const struct symbol *symbol)
{
    struct bytes bytes = elf_object_bytes_at(search->elf, symbol->start);
    struct cursor in = cursor_over(bytes.data, bytes.size);
    return (int32_t)cursor_u32(&in);
}

static void take_bytecode_sizes(struct search *search, const struct symbol *symbol)
{
    struct v8_layout *layout = &search->constants.layout;
    struct bytes bytes = elf_object_bytes_at(search->elf, symbol->start);
    if (!symbol->size || symbol->size > MIN(bytes.size, sizeof layout->bytecode_sizes))
        return;
    memcpy(layout->bytecode_sizes, bytes.data, symbol->size);
    layout->bytecode_count = (uint32_t)symbol->size / V8_OPERAND_SCALES;
}

static struct error *visit(void *context, const struct symbol *symbol, enum symbol_kind kind)
{
    static const char prefix[] = "v8dbg_";
    struct search *search = context;
    const char *name = symbol->name;
    if (kind != SYMBOL_DATA)
        return NULL;
    if (!strcmp(name, "_ZN2v88internal7Version6major_E"))
        search->constants.major = value_of(search, symbol);
    else if (!strcmp(name, "_ZN2v88internal7Version6minor_E"))
        search->constants.minor = value_of(search, symbol);
    else if (!strcmp(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"))
        take_bytecode_sizes(search, symbol);
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return NULL;
    name += strlen(prefix);
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (!matches(name, wanted[i].name) && !matches(name, wanted[i].other_name))
            continue;
        int32_t value = value_of(search, symbol);
        memcpy((char *)&search->constants + wanted[i].offset, &value, sizeof value);
        search->is_found[i] = true;
    }
    return NULL;
}

struct error *v8_layout_read(const struct runtime_image *image, struct v8_layout *out,
                             char *problem, size_t problem_size)
{
    struct search search = {.elf = image->elf};
    TRY(elf_object_each_symbol(image->elf, visit, &search));
    const struct constants *found = &search.constants;
    const struct v8_release *release = v8_release_of(found->major, found->minor);
    const char *missing = NULL;
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!search.is_found[i] && !wanted[i].is_optional)
            missing = wanted[i].name;

    *problem = '\0';
    if (!release)
        snprintf(problem, problem_size, "V8 %d.%d", found->major, found->minor);
    else if (missing)
        snprintf(problem, problem_size, "a build without v8dbg_%s", missing);
    else if (found->tagged_size != sizeof(uint64_t))
        snprintf(problem, problem_size, "a build with compressed pointers");
    if (*problem || !release)
        return NULL;
    *out = found->layout;
    out->release = *release;
    out->type.stream = out->type.stream ?: out->type.code;
    return NULL;
}
