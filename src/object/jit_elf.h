/*
 * A piece of generated code as an ELF file of its own, which is the only form that perf can name.
 */
#pragma once

#include "arch/arch.h"
#include "base/build_id.h"
#include "base/output.h"
#include "object/jit.h"

enum { JIT_ELF_CODE_OFFSET = 0x100 }; /* in the file, and also the code's address */

/*
 * Fills the empty `out` with a file that has the symbol, code, lines and unwind rules of `entry`,
 * whose `code` may be NULL. `*id` depends on nothing but those.
 */
struct error *jit_elf_build(const struct jit_entry *entry, enum arch arch, struct output *out,
                            struct build_id *id);
