/* The decoded functions of one ELF object, with the ways in that their own code does not show. */
#pragma once

#include "arch/code_flow.h"
#include "base/table.h"
#include "object/elf_object.h"

/* Zeroed, with `object` set, is empty. One thread at a time. */
struct function_flows {
    struct elf_object *object;
    struct table by_start;
    VEC(struct keyed) code_pointers; /* the file's words that point into its code, sorted */
    bool has_code_pointers;
};

/*
 * Finds the function around `address`, or NULL if its bounds are unknown. Lasts as long as `flows`.
 */
struct error *function_flows_find(struct function_flows *flows, uint64_t address,
                                  const struct code_flow **out);
void function_flows_cleanup(struct function_flows *flows);
