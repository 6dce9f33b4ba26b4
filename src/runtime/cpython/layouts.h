/* The layout of each version of CPython. The preloaded heap library is built with this too. */
#pragma once

#include "base/macros.h"
#include "runtime/cpython/layout.h"

enum { FIRST_WITH_DEBUG_OFFSETS = 13 };

/* `runtime` is the initial content of _PyRuntime. Returns why there is no layout, or NULL. */
const char *python_layout_of(uint32_t minor, struct bytes runtime, struct python_layout *out);
