/* Tells which CPython a file holds, and how its structures are laid out. */
#pragma once

#include "runtime/cpython/layout.h"
#include "runtime/runtime.h"

/* `runtime` is the initial content of _PyRuntime. Returns why there is no layout, or NULL. */
const char *python_layout_of(uint32_t minor, struct bytes runtime, struct python_layout *out);

/* Sets `*refusal` to a phrase that says why this build cannot be read, or to NULL. */
struct error *python_identify(const struct runtime_image *image, struct python *out,
                              const char **refusal);
