/* The sample keys for code addresses and branches. */
#pragma once

#include "analysis/profile/sample_key.h"

/* addr, dso_from, symbol_to, mispredict and so on; NULL for another name. */
const struct sample_key *code_key_find(const char *name);

/* "[k] " or "[.] ". */
static inline const char *privilege_mark(bool in_kernel)
{
    return in_kernel ? "[k] " : "[.] ";
}

/* "file.c:12"; without a `file`, the function and the offset in it. */
void source_line_describe(const struct location *location, const char *file, uint32_t line,
                          struct output *out);
