/* Finds a file's thread-local variables from what its code uses to reach them. */
#pragma once

#include "object/elf_object.h"

/* Returns where an executable's block of such variables lies, relative to the thread pointer. */
uint64_t thread_block_offset(struct elf_object *object);

/*
 * Gives the variable at `position` in the file's block, or one whose source is SOURCE_NONE. Its
 * start counts from the block too, as in DWARF.
 */
struct error *thread_local_at(struct elf_object *object, uint64_t position, struct symbol *out);

/* A slot of the global offset table that the loader fills in for a thread-local variable. */
struct thread_slot {
    enum {
        THREAD_SLOT_NONE,
        THREAD_SLOT_OFFSET,   /* It holds the variable's offset from the thread pointer. */
        THREAD_SLOT_ARGUMENT, /* Its address is passed to __tls_get_addr, or to a descriptor. */
    } kind;
    uint64_t position;    /* It counts from the file's block, or else from the imported variable. */
    const char *imported; /* This names a variable of another file, or is NULL. */
};

struct error *thread_slot_at(struct elf_object *object, uint64_t address, struct thread_slot *out);
