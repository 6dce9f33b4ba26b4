/* Finding the DWARF of a variable by its address. The caller holds the debuginfo's mutex. */
#pragma once

#include "base/table.h"
#include "debuginfo/debuginfo.h"

/* Zeroed, with `info` set, is empty. Units are read only until a variable is found. */
struct globals {
    struct debuginfo *info;
    size_t units_read;
    die_vec variables;
    struct table by_address, by_thread_offset; /* They lead to an index in `variables`, plus 1. */
};

enum storage { STORAGE_STATIC, STORAGE_THREAD };

/* The variable that starts at `start`. */
struct error *globals_find(struct globals *globals, enum storage storage, uint64_t start,
                           Dwarf_Die *variable, bool *found);
void globals_cleanup(struct globals *globals);
