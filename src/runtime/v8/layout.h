/* Where one build of V8 keeps the fields that the reader needs. Offsets are in bytes. */
#pragma once

#include "runtime/runtime.h"

/* What V8's v8dbg_ symbols leave out. It holds for every build of one minor version. */
struct v8_release {
    int32_t major, minor;
    uint8_t instructions_at; /* This is the size of the header that precedes machine code. */
    uint8_t stream_code;     /* It leads from that header to the Code, or is 0 if they are one. */
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t deopt_literals, deopt_function, deopt_inlinings; /* These three are indices. */
    uint8_t bytecode_positions;
    uint8_t scope_positions; /* This is 0 if they follow the function's names. */
    uint8_t page_metadata;   /* This is 0 if the page itself holds the next field. */
    uint8_t page_heap;
    uint8_t safepoint_count;
};

enum { V8_OPERAND_SCALES = 3, V8_BYTECODES_MAX = 256 };

struct v8_layout {
    struct v8_release release;
    struct {
        int32_t bytecode, code, debug_info, interpreter_data, map, scope_info, script, shared;
        int32_t stream, shared_wrapper, weak_list, first_non_string;
    } type;
    int32_t kind_baseline;
    int32_t map_type, function_shared, shared_name, shared_script, bytecode_data, scope_locals;
    int32_t script_source, script_name;
    int32_t frame_context, frame_function, frame_bytecode, frame_offset;
    /* The size of each bytecode, for each scale of operands. The count is 0 if it is unknown. */
    uint8_t bytecode_sizes[V8_OPERAND_SCALES * V8_BYTECODES_MAX];
    uint32_t bytecode_count;
};

/* Returns the row of the table of versions, or NULL. */
const struct v8_release *v8_release_of(int32_t major, int32_t minor);

/* `problem` is left empty if `out` is complete, and otherwise says what is not understood. */
struct error *v8_layout_read(const struct runtime_image *image, struct v8_layout *out,
                             char *problem, size_t problem_size);
