/* The vdso is stripped, and some of its exports only jump to the code that does the work. */
#pragma once

#include "object/symbol_table.h"

/*
 * If `exports` are those of a vdso, and nothing branches to `target` but the last instruction of
 * one of them, returns that one's name. Otherwise NULL.
 */
const char *vdso_stub_name(const struct symbol_table *exports, uint64_t target);
