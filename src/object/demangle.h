/* Turns the symbols of C++, Rust, D and OCaml back into the names that their source has. */
#pragma once

#include "base/macros.h"

/* Returns whether `name` starts like a symbol of one of those languages. */
bool is_mangled(const char *name);

/*
 * Returns the name as perf shows it, which the caller frees, or NULL if `name` is not mangled or
 * cannot be read. Any thread may call it.
 */
char *demangle(const char *name, bool with_parameters);

/* Returns whether LLVM's demangler is installed. Only it reads all C++ from clang 18 and later. */
bool demangler_has_llvm(void);
