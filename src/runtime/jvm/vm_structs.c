#include "runtime/jvm/vm_structs.h"

#include "base/cursor.h"

enum { ENTRIES_MAX = 4096, NAME_SIZE = 128 };

static const struct vm_release releases[] = {
    {17},
    {21, .avoids_zero_bytes = true},
    {25, .avoids_zero_bytes = true, .has_data_outside = true},
};

/* A field that has moved or been renamed is listed under each of its names. */
static const struct {
    enum vm_field field;
    const char *type, *name;
} wanted_fields[] = {
    {VM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {CODE_CACHE_LOW, "CodeCache", "_low_bound"},
    {CODE_CACHE_HIGH, "CodeCache", "_high_bound"},
    {CODE_CACHE_HEAPS, "CodeCache", "_heaps"},
    {INTERPRETER_CODE, "AbstractInterpreter", "_code"},
    {CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {ARRAY_DATA, "GrowableArray<int>", "_data"},
    {SPACE_LOW, "VirtualSpace", "_low"},
    {SPACE_HIGH, "VirtualSpace", "_high"},
    {HEAP_MEMORY, "CodeHeap", "_memory"},
    {HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {BLOCK_IS_USED, "HeapBlock::Header", "_used"},
    {QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
    {QUEUE_END, "StubQueue", "_queue_end"},
    {CODELET_SIZE, "InterpreterCodelet", "_size"},
    {CODELET_DESCRIPTION, "InterpreterCodelet", "_description"},
    {BLOB_NAME, "CodeBlob", "_name"},
    {BLOB_SIZE, "CodeBlob", "_size"},
    {BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {BLOB_FRAME_WORDS, "CodeBlob", "_frame_size"},
    {NMETHOD_METHOD, "CompiledMethod", "_method"},
    {NMETHOD_METHOD, "nmethod", "_method"},
    {NMETHOD_COMPILE_ID, "nmethod", "_compile_id"},
    {NMETHOD_STUBS, "nmethod", "_stub_offset"},
    {NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {NMETHOD_PCS, "nmethod", "_scopes_pcs_offset"},
    {NMETHOD_OSR_ENTRY, "nmethod", "_osr_entry_point"},
    {PC_OFFSET, "PcDesc", "_pc_offset"},
    {PC_SCOPE, "PcDesc", "_scope_decode_offset"},
    {METHOD_CONST, "Method", "_constMethod"},
    {CONST_POOL, "ConstMethod", "_constants"},
    {CONST_FLAGS, "ConstMethod", "_flags"},
    {CONST_FLAGS, "ConstMethod", "_flags._flags"},
    {CONST_CODE_SIZE, "ConstMethod", "_code_size"},
    {CONST_NAME, "ConstMethod", "_name_index"},
    {POOL_HOLDER, "ConstantPool", "_pool_holder"},
    {POOL_SOURCE_FILE, "ConstantPool", "_source_file_name_index"},
    {KLASS_NAME, "Klass", "_name"},
    {SYMBOL_HASH, "Symbol", "_hash_and_refcount"},
    {SYMBOL_LENGTH, "Symbol", "_length"},
    {SYMBOL_BODY, "Symbol", "_body[0]"},
    {OLD_CODE_BEGIN, "CodeBlob", "_code_begin"},
    {OLD_VERIFIED_ENTRY, "nmethod", "_verified_entry_point"},
    {OLD_DEOPT_HANDLER, "CompiledMethod", "_deopt_handler_begin"},
    {OLD_DEOPT_MH_HANDLER, "CompiledMethod", "_deopt_mh_handler_begin"},
    {OLD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {OLD_METADATA, "nmethod", "_metadata_offset"},
    {OLD_DEPENDENCIES, "nmethod", "_dependencies_offset"},
    {NEW_CODE_OFFSET, "CodeBlob", "_code_offset"},
    {NEW_VERIFIED_ENTRY, "nmethod", "_verified_entry_offset"},
    {NEW_DEOPT_HANDLER, "nmethod", "_deopt_handler_offset"},
    {NEW_DEOPT_MH_HANDLER, "nmethod", "_deopt_mh_handler_offset"},
    {NEW_SCOPES, "nmethod", "_scopes_data_offset"},
    {NEW_IMMUTABLE, "nmethod", "_immutable_data"},
    {NEW_IMMUTABLE_SIZE, "nmethod", "_immutable_data_size"},
    {NEW_MUTABLE, "CodeBlob", "_mutable_data"},
    {NEW_MUTABLE_SIZE, "CodeBlob", "_mutable_data_size"},
    {NEW_RELOCATION_SIZE, "CodeBlob", "_relocation_size"},
};

static const char *const wanted_types[TYPE_COUNT] = {"HeapBlock", "PcDesc", "ConstMethod",
                                                     "ConstantPool"};

struct error *vm_structs_locate(struct vm_structs *vm, const struct runtime_image *image)
{
    struct vm_table *fields = &vm->field_table, *types = &vm->type_table;
    const struct {
        const char *name;
        uint64_t *address;
    } symbols[] = {
        {"gHotSpotVMStructs", &fields->entries},
        {"gHotSpotVMStructEntryArrayStride", &fields->stride},
        {"gHotSpotVMStructEntryTypeNameOffset", &fields->type_name},
        {"gHotSpotVMStructEntryFieldNameOffset", &fields->field_name},
        {"gHotSpotVMStructEntryTypeStringOffset", &fields->type_string},
        {"gHotSpotVMStructEntryIsStaticOffset", &fields->is_static},
        {"gHotSpotVMStructEntryOffsetOffset", &fields->value},
        {"gHotSpotVMStructEntryAddressOffset", &fields->address},
        {"gHotSpotVMTypes", &types->entries},
        {"gHotSpotVMTypeEntryArrayStride", &types->stride},
        {"gHotSpotVMTypeEntryTypeNameOffset", &types->type_name},
        {"gHotSpotVMTypeEntrySizeOffset", &types->value},
    };
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        TRY(runtime_image_symbol(image, symbols[i].name, symbols[i].address));
    return NULL;
}

static uint64_t word_at(const struct vm_structs *vm, uint64_t address)
{
    bool ok = true;
    return remote_u64(vm->memory, address, &ok);
}

/* `member` is the address of the exported word that has the member's offset. */
static uint64_t member_of(const struct vm_structs *vm, uint64_t entry, uint64_t member)
{
    return word_at(vm, entry + word_at(vm, member));
}

static bool text_of(const struct vm_structs *vm, uint64_t entry, uint64_t member, char *text)
{
    uint64_t address = member_of(vm, entry, member);
    if (!remote_string(vm->memory, address, text, NAME_SIZE))
        *text = 0;
    return address != 0;
}

static struct vm_member read_member(const struct vm_structs *vm, uint64_t entry)
{
    static const struct {
        const char *name;
        uint8_t size;
        bool is_signed;
    } integers[] = {{"bool", 1},      {"u2", 2}, {"int16_t", 2, true},
                    {"int", 4, true}, {"u4", 4}, {"unsigned int", 4}};
    const struct vm_table *table = &vm->field_table;
    bool is_static = (uint32_t)member_of(vm, entry, table->is_static);
    struct vm_member member = {member_of(vm, entry, is_static ? table->address : table->value),
                               sizeof(uint64_t)};
    char type[NAME_SIZE];
    text_of(vm, entry, table->type_string, type);
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (!strcmp(type, integers[i].name))
            member = (struct vm_member){member.offset, integers[i].size, integers[i].is_signed};
    return member;
}

static void read_tables(struct vm_structs *vm)
{
    char type[NAME_SIZE], name[NAME_SIZE];
    const struct vm_table *table = &vm->field_table;
    uint64_t entry = word_at(vm, table->entries), stride = word_at(vm, table->stride);
    for (size_t n = 0; n < ENTRIES_MAX && text_of(vm, entry, table->type_name, type);
         n++, entry += stride) {
        text_of(vm, entry, table->field_name, name);
        for (size_t i = 0; i < COUNT_OF(wanted_fields); i++)
            if (!strcmp(name, wanted_fields[i].name) && !strcmp(type, wanted_fields[i].type))
                vm->fields[wanted_fields[i].field] = read_member(vm, entry);
    }
    table = &vm->type_table;
    entry = word_at(vm, table->entries), stride = word_at(vm, table->stride);
    for (size_t n = 0; n < ENTRIES_MAX && text_of(vm, entry, table->type_name, type);
         n++, entry += stride)
        for (size_t i = 0; i < TYPE_COUNT; i++)
            if (!strcmp(type, wanted_types[i]))
                vm->sizes[i] = member_of(vm, entry, table->value);
}

static bool has_all_of(const struct vm_structs *vm, const struct vm_release *release)
{
    for (size_t i = 0; i < FIELD_COUNT; i++)
        if (!vm->fields[i].size &&
            (i < FIELD_FIRST_OLD || (i >= FIELD_FIRST_NEW) == release->has_data_outside))
            return false;
    for (size_t i = 0; i < TYPE_COUNT; i++)
        if (!vm->sizes[i])
            return false;
    return true;
}

enum vm_state vm_structs_load(struct vm_structs *vm)
{
    bool ok = true;
    if (!vm->fields[CALL_STUB_RETURN].size)
        read_tables(vm);
    /* The call stub is made after the code cache, and before any other code that matters. */
    if (!vm_field(vm, 0, CALL_STUB_RETURN, &ok))
        return VM_STARTING;
    read_tables(vm);
    int version = (int)vm_field(vm, 0, VM_MAJOR_VERSION, &ok);
    for (size_t i = 0; i < COUNT_OF(releases); i++)
        if (releases[i].version == version && has_all_of(vm, &releases[i]))
            vm->release = &releases[i];
    if (vm->release)
        return VM_READABLE;
    /* A process that ends while it is read has no unknown version. */
    return vm_field(vm, 0, CALL_STUB_RETURN, &ok) &&
                   remote_read_now(vm->memory, vm->field_table.entries, &version, sizeof version)
               ? VM_UNKNOWN
               : VM_STARTING;
}

uint64_t vm_field(const struct vm_structs *vm, uint64_t object, enum vm_field field, bool *ok)
{
    const struct vm_member *member = &vm->fields[field];
    uint64_t value = 0;
    if (!member->size || !remote_read(vm->memory, object + member->offset, &value, member->size)) {
        *ok = false;
        return 0;
    }
    uint64_t sign = member->is_signed ? UINT64_C(1) << (member->size * 8 - 1) : 0;
    return (value ^ sign) - sign;
}

uint32_t vm_compressed_integer(const struct vm_structs *vm, struct cursor *in)
{
    enum { BYTES_MAX = 5, FIRST_CONTINUING_BYTE = 192, BITS_PER_BYTE = 6 };
    uint32_t value = 0;
    for (unsigned i = 0; i < BYTES_MAX; i++) {
        uint32_t byte = cursor_u8(in);
        value += (byte - vm->release->avoids_zero_bytes) << (i * BITS_PER_BYTE);
        if (byte < FIRST_CONTINUING_BYTE)
            break;
    }
    return value;
}
