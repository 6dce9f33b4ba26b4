/* The variables at a probe's address. The caller holds the debuginfo's mutex. */
#pragma once

#include "base/output.h"
#include "debuginfo/source_functions.h"

struct variable {
    const char *name;
    Dwarf_Die die;
    bool is_parameter, is_global;
};

/* Zeroed is empty. */
struct variable_scope {
    struct function_finder *finder;
    uint64_t address;
    Dwarf_Die host;                 /* the out-of-line function */
    VEC(struct variable) variables; /* one of each name: the innermost */
};

/* Those of `function`, or of the out-of-line function if that is NULL; then the unit's globals. */
struct error *variable_scope_open(struct variable_scope *scope, struct function_finder *finder,
                                  const struct source_function *function, uint64_t address);
void variable_scope_cleanup(struct variable_scope *scope);

/* `name` has `length` characters. The globals of other units are searched last. */
bool variable_named(const struct variable_scope *scope, const char *name, size_t length,
                    Dwarf_Die *out);

/* Such as "struct item*". */
void variable_type_name(const struct variable *variable, struct output *out);
