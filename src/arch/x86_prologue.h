/* The size of an x86-64 frame, found by reading its function from the start. */
#pragma once

#include "base/macros.h"

/*
 * Gives how far below its frame pointer a function keeps its stack pointer. `code` starts at the
 * function. Returns false if it sets no frame pointer, or its frame has no fixed size.
 */
bool x86_find_frame_size(struct bytes code, uint64_t *size);
