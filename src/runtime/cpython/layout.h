/* Where one CPython keeps what a walk reads. The BPF program shares these types. */
#pragma once

#include <stdint.h>

/* No field that is read lies further than this into a thread state, a frame or a code object. */
enum { FIELD_OFFSET_MAX = 255 };

struct python_layout {
    uint32_t minor; /* This is 11 for CPython 3.11. */
    uint32_t runtime_interpreters, interpreter_next, interpreter_threads;
    uint32_t thread_next, thread_id;
    uint32_t thread_frame; /* In 3.11 and 3.12, this leads to a _PyCFrame. */
    uint32_t cframe_frame; /* The previous _PyCFrame follows it. */
    uint32_t frame_previous, frame_code, frame_position;
    uint32_t frame_mark; /* This is `is_entry` in 3.11, and `owner` later. */
    uint32_t code_name, code_file, code_first_line, code_lines;
    uint32_t code_bytecode; /* Before 3.11, this leads to a bytes object. */
    uint32_t ascii_size;    /* This is the size of a PyASCIIObject. */
};

/* One CPython as a process has mapped it. */
struct python {
    uint64_t runtime, code_type; /* These are the addresses of _PyRuntime and PyCode_Type. */
    struct python_layout layout;
};
