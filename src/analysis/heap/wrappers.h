/* The functions that allocate only on behalf of their callers, and so say nothing of a block. */
#pragma once

#include "machine/source.h"

#define HEAP_LIBRARY_NAME "liblocus-heap.so"

/* Whether the function is the language's own way to allocate, such as operator new. */
bool function_is_allocator(const struct function *function);

/*
 * Whether a call from this location belongs to an allocator, to a known wrapper such as xmalloc or
 * strdup, or to the containers of C++ and Rust. Code that was inlined there may make it false.
 */
struct error *location_is_in_wrapper(const struct location *call, bool *out);

/* Returns the innermost frame that is no wrapper's, or NULL. `call` is the frames' location. */
const struct source_frame *first_frame_past_wrappers(const struct location *call,
                                                     const struct source_frames *frames);
