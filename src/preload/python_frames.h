/* A Python frame is gone long before the recorder could read it, so a thread walks its own. */
#pragma once

#include "preload/protocol.h"

/*
 * Writes a `struct python_walk` of at most HEAP_SAMPLE_WALK bytes, and returns its size. That is 0
 * unless this thread runs Python. It uses HEAP_SAMPLE_STACK more bytes as scratch space.
 */
size_t python_frames_copy(uint8_t *to);
