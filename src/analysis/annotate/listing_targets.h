/* Names for what a function's instructions call and refer to. For listing.c. */
#pragma once

#include "analysis/profile/profile.h"
#include "arch/disassembler.h"
#include "base/output.h"
#include "base/table.h"

/* The caller sets all but the last, which target_names_open does. */
struct target_names {
    const struct profile *profile;
    const struct function *function;
    struct elf_object *object; /* NULL for generated code */
    uint64_t bias;
    /* It leads from an address in the file to the name written there. */
    const struct table *relocated;
};

/* Appends what follows the instruction's own text, such as " <work+0x10>"; often nothing. */
struct error *target_name(struct target_names *names, const struct instruction *instruction,
                          uint64_t address, struct output *out);
/* In a kernel module, whether the loader has yet to fill in the instruction's target. */
bool target_is_unlinked(const struct target_names *names, const struct instruction *instruction,
                        uint64_t address);
struct error *target_names_open(struct target_names *names);
