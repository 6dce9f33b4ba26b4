/* Tells which CPython a file holds, and how its structures are laid out. */
#pragma once

#include "runtime/cpython/layouts.h"
#include "runtime/runtime.h"

/* Sets `*refusal` to a phrase that says why this build cannot be read, or to NULL. */
struct error *python_identify(const struct runtime_image *image, struct python *out,
                              const char **refusal);
