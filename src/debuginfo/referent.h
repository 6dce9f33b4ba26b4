/*
 * What an instruction's memory operand refers to, worked out from the code and its DWARF alone.
 * The caller holds the debuginfo's mutex, if there is one.
 */
#pragma once

#include "arch/code_flow.h"
#include "debuginfo/globals.h"
#include "debuginfo/types.h"

/* Zeroed when nothing is known. */
struct referent {
    const char *variable; /* It is NULL for an object that is known only through a pointer. */
    bool is_thread_local;
    bool has_type;
    struct type_place place; /* Without a type, only its offset and stride count. */
};

/* `globals->info` is NULL if the object has no DWARF. */
struct error *referent_of_operand(struct elf_object *object, struct globals *globals,
                                  const struct code_flow *flow, size_t index, struct referent *out);
/* Describes the address that lies `offset` bytes into the variable of `symbol`. */
struct error *referent_of_symbol(struct globals *globals, enum storage storage,
                                 const struct symbol *symbol, uint64_t offset,
                                 struct referent *out);
