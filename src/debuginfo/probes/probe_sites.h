/* The addresses at which a function's lines can be probed. The caller holds the mutex. */
#pragma once

#include "debuginfo/source_functions.h"

struct function_lines {
    u32_vec probeable;   /* in order */
    struct table marked; /* the lines that begin a statement; g++ marks none in templates */
    uint32_t limit;      /* the next function begins here; UINT32_MAX if there is none */
};

struct error *function_lines_find(struct function_finder *finder,
                                  const struct source_function *function,
                                  struct function_lines *out);
void function_lines_cleanup(struct function_lines *lines);

/* Appends one address for each pass through `line`, in every copy of the function. */
struct error *line_sites_find(struct function_finder *finder,
                              const struct source_function *function,
                              const struct function_lines *lines, uint32_t line,
                              u64_vec *addresses);

struct entry_options {
    bool no_inlines;
    bool after_prologue; /* go past a prologue before which the parameters are not in place */
};

/* Appends one address for each way into the function. */
struct error *entry_sites_find(struct function_finder *finder,
                               const struct source_function *function,
                               const struct entry_options *options, u64_vec *addresses);
