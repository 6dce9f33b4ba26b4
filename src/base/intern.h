/* Interned strings: equal text is one pointer, with a dense id. Zeroed is empty. One thread. */
#pragma once

#include "base/arena.h"
#include "base/table.h"
#include "base/vec.h"

struct interner {
    struct arena arena;
    struct set set;
    string_vec by_id;
};

/* These two return NULL when memory runs out. */
MUST_USE const char *intern_text(struct interner *interner, const char *text, size_t length);
MUST_USE const char *intern(struct interner *interner, const char *string);
void interner_cleanup(struct interner *interner);

/* These two take only what an interner returned. */
uint32_t interned_id(const char *interned);
size_t interned_length(const char *interned);
