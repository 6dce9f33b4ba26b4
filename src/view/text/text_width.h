/* How many columns printable UTF-8 takes on a terminal, by the process's LC_CTYPE. */
#pragma once

#include "base/macros.h"

/* The bytes of the longest start of `text` that fits in `*columns`, which is set to its width. */
size_t text_fit(const char *text, size_t size, size_t *columns);

static inline size_t text_width(const char *text, size_t size)
{
    size_t columns = SIZE_MAX;
    text_fit(text, size, &columns);
    return columns;
}
