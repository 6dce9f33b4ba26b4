/* The thread-local variables of an executable, which lie at fixed offsets from a thread's pointer.
 */
#pragma once

#include "object/elf_object.h"

/*
 * The variable at `offset` from the thread pointer, and how far into it that is. The symbol's start
 * counts from the file's thread-local block, as in DWARF. Its source is SOURCE_NONE if none is
 * there.
 */
struct error *thread_local_at(struct elf_object *object, uint64_t offset, struct symbol *out,
                              uint64_t *depth);
