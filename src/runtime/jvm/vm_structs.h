/* Where HotSpot keeps things, from the tables that it exports for its own debugger. */
#pragma once

#include "runtime/runtime.h"

/* The fields from FIELD_FIRST_OLD on are only in 17 and 21, or only in 25. */
enum vm_field {
    VM_MAJOR_VERSION,
    CODE_CACHE_LOW,
    CODE_CACHE_HIGH,
    CODE_CACHE_HEAPS,
    INTERPRETER_CODE,
    CALL_STUB_RETURN,
    ARRAY_LENGTH,
    ARRAY_DATA,
    SPACE_LOW,
    SPACE_HIGH,
    HEAP_MEMORY,
    HEAP_SEGMENT_MAP,
    HEAP_SEGMENT_SHIFT,
    BLOCK_IS_USED,
    QUEUE_BUFFER,
    QUEUE_END,
    CODELET_SIZE,
    CODELET_DESCRIPTION,
    BLOB_NAME,
    BLOB_SIZE,
    BLOB_FRAME_COMPLETE,
    BLOB_FRAME_WORDS,
    NMETHOD_METHOD,
    NMETHOD_COMPILE_ID,
    NMETHOD_STUBS,
    NMETHOD_ORIGINAL_PC,
    NMETHOD_PCS,
    NMETHOD_OSR_ENTRY,
    PC_OFFSET,
    PC_SCOPE,
    METHOD_CONST,
    CONST_POOL,
    CONST_FLAGS,
    CONST_CODE_SIZE,
    CONST_NAME,
    POOL_HOLDER,
    POOL_SOURCE_FILE,
    KLASS_NAME,
    SYMBOL_HASH,
    SYMBOL_LENGTH,
    SYMBOL_BODY,

    FIELD_FIRST_OLD,
    OLD_CODE_BEGIN = FIELD_FIRST_OLD,
    OLD_VERIFIED_ENTRY,
    OLD_DEOPT_HANDLER,
    OLD_DEOPT_MH_HANDLER,
    OLD_SCOPES,
    OLD_METADATA,
    OLD_DEPENDENCIES,

    FIELD_FIRST_NEW,
    NEW_CODE_OFFSET = FIELD_FIRST_NEW,
    NEW_VERIFIED_ENTRY,
    NEW_DEOPT_HANDLER,
    NEW_DEOPT_MH_HANDLER,
    NEW_SCOPES,
    NEW_IMMUTABLE,
    NEW_IMMUTABLE_SIZE,
    NEW_MUTABLE,
    NEW_MUTABLE_SIZE,
    NEW_RELOCATION_SIZE,
    FIELD_COUNT
};

enum vm_type { TYPE_HEAP_BLOCK, TYPE_PC_DESC, TYPE_CONST_METHOD, TYPE_CONSTANT_POOL, TYPE_COUNT };

/* What the tables do not tell about a release. */
struct vm_release {
    int version;
    bool avoids_zero_bytes; /* Its compressed integers have no byte that is 0. */
    bool has_data_outside;  /* A compiled method's tables are not in the code cache. */
};

/* One of the exported tables: where its address is, and where its entries keep each thing. */
struct vm_table {
    uint64_t entries, stride, type_name, field_name, type_string, is_static, value, address;
};

struct vm_structs {
    struct remote *memory;
    struct vm_table field_table, type_table; /* Each member is the address of an exported word. */
    const struct vm_release *release;
    struct vm_member {
        uint64_t offset; /* For a static field, this is its address. */
        uint8_t size;    /* This is 0 if the field was not found. */
        bool is_signed;
    } fields[FIELD_COUNT];
    uint64_t sizes[TYPE_COUNT];
};

enum vm_state { VM_STARTING, VM_READABLE, VM_UNKNOWN };

struct error *vm_structs_locate(struct vm_structs *vm, const struct runtime_image *image);
/* Reads the tables, which are incomplete until the VM has started. */
enum vm_state vm_structs_load(struct vm_structs *vm);

/* Reads a field of `object`, or a static one if that is 0. On failure it clears `*ok`. */
uint64_t vm_field(const struct vm_structs *vm, uint64_t object, enum vm_field field, bool *ok);

struct cursor;

/* Reads one of HotSpot's compressed integers (UNSIGNED5). */
uint32_t vm_compressed_integer(const struct vm_structs *vm, struct cursor *in);
