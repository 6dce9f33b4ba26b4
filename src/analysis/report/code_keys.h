/* The sample keys for code addresses and branches. */
#pragma once

#include "analysis/profile/sample_key.h"

/* Finds addr, parent and the keys of branches. It returns NULL for any other name. */
const struct sample_key *code_key_find(const char *name);

/* Returns "[k] " or "[.] ". */
static inline const char *privilege_mark(bool in_kernel)
{
    return in_kernel ? "[k] " : "[.] ";
}

/* Writes such as "file.c:12". Without a `file`, it writes the function and the offset in it. */
void source_line_describe(const struct location *location, const char *file, uint32_t line,
                          struct output *out);
