/*
 * Functions as the source has them, found by name or by file, with all the code that the compiler
 * made of each. The caller holds the debuginfo's mutex.
 */
#pragma once

#include "base/intern.h"
#include "debuginfo/debuginfo.h"

struct function_instance {
    Dwarf_Die die;  /* a subprogram with code, or an inlined subroutine */
    Dwarf_Die host; /* the subprogram whose code holds it */
    const struct debug_unit *unit;
    bool inlined;
};

/* Functions that begin on one line, such as a template's instances, are one. */
struct source_function {
    const char *name;
    const char *file; /* interned by the finder; "" if unknown */
    uint32_t first_line;
    VEC(struct function_instance) instances;
};

/* Set `info` and `object`; the rest starts as zeros. */
struct function_finder {
    struct debuginfo *info;
    struct elf_object *object;
    struct interner paths;
    struct table path_of_name; /* from libdw's string */
};

/* In order of file and line. Zeroed is empty. */
struct source_functions {
    VEC(struct source_function) list;
};

/*
 * `name` may be a shell pattern, and may leave out a C++ name's leading scopes, template arguments
 * and parameters. `file` is the end of a path. Either may be NULL.
 */
struct error *source_functions_find(struct function_finder *finder, const char *name,
                                    const char *file, struct source_functions *out);
/* Finds the first line after `line` at which a function of `function`'s units and file begins. */
struct error *source_function_after(struct function_finder *finder,
                                    const struct source_function *function, uint32_t line,
                                    uint32_t *out);
void source_functions_cleanup(struct source_functions *functions);

/* Finds the whole path, without "." and "..", of a file that `unit` names. It is interned. */
struct error *function_finder_path(struct function_finder *finder, const struct debug_unit *unit,
                                   const char *name, const char **out);
void function_finder_cleanup(struct function_finder *finder);

/* This is the same test of a name as above, for a symbol. */
bool symbol_name_matches(const char *pattern, const char *symbol);

/* Where a subprogram's or an inlined subroutine's code is entered. Returns false if it has none. */
bool die_entry_address(Dwarf_Die *die, uint64_t *address);
