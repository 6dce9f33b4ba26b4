/* The name, script and lines of a JavaScript function, from its SharedFunctionInfo. */
#pragma once

#include "runtime/v8/heap.h"

#include <iconv.h>

struct v8_functions {
    const struct v8_heap *heap;
    struct runtime_names *names;
    iconv_t to_utf8;
    struct table scripts; /* The key is a Script's address. */
    size_t script_bytes;
};

enum { V8_FUNCTION_START = -1, V8_NO_POSITION = -2 };

/* Returns false if the C library cannot convert UTF-16. Clean up only after success. */
bool v8_functions_init(struct v8_functions *functions, const struct v8_heap *heap,
                       struct runtime_names *names);
void v8_functions_cleanup(struct v8_functions *functions);

/*
 * Sets `*frame` to the runtime address of the function at `position`, which counts characters in
 * its script or is one of the two above. It is 0 if the function cannot be read.
 */
struct error *v8_function_frame(struct v8_functions *functions, uint64_t shared, int32_t position,
                                uint64_t *frame);
