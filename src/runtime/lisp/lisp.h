/* The readers of Lisp systems that compile to x86-64 code in their own heap. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime sbcl_runtime, ccl_runtime;
