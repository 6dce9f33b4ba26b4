/* How a probe can fetch a C expression. The caller holds the debuginfo's mutex. */
#pragma once

#include "debuginfo/probes/probe_variables.h"

enum { FETCH_LOADS_MAX = 12 };

enum fetch_base {
    FETCH_UNAVAILABLE, /* optimised out, or computed in a way that the kernel cannot follow */
    FETCH_REGISTER,    /* `number` is its DWARF number */
    FETCH_CONSTANT,
    FETCH_ADDRESS, /* in the ELF file */
};

enum fetch_kind { FETCH_UNSIGNED, FETCH_SIGNED, FETCH_OPAQUE, FETCH_AGGREGATE };

/* The value is the base, replaced for each offset in turn by what is stored at it plus that. */
struct fetch {
    enum fetch_base base;
    uint64_t number;
    int64_t offsets[FETCH_LOADS_MAX];
    unsigned load_count;
    enum fetch_kind kind;
    unsigned size;                  /* in bytes; 0 for an aggregate */
    unsigned bit_width, bit_offset; /* of a bit field within `size` */
};

/*
 * `expression` is a variable followed by any of ->MEMBER, .MEMBER and [INDEX]. With `as_string`,
 * the last load is that of the first character. An unknown variable gives ERROR_NOT_FOUND.
 */
struct error *variable_fetch(const struct variable_scope *scope, const char *expression,
                             bool as_string, struct fetch *out);
