/* Memory that is freed all at once. A zeroed arena is empty. Not thread-safe. */
#pragma once

#include "base/macros.h"

struct arena {
    struct arena_page *pages;
    uint8_t *next;
    size_t left;
    size_t page_size;
};

/* Returns zeroed memory, aligned to 8 bytes. These functions return NULL when memory runs out. */
MUST_USE void *arena_alloc(struct arena *arena, size_t size);
/* This does not zero it, so the part that is never written costs no page faults. */
MUST_USE void *arena_reserve(struct arena *arena, size_t size);
MUST_USE void *arena_array(struct arena *arena, size_t count, size_t size);
MUST_USE void *arena_copy(struct arena *arena, const void *data, size_t size);
/* Copies `length` bytes and a NUL. */
MUST_USE char *arena_text(struct arena *arena, const char *text, size_t length);
MUST_USE char *arena_string(struct arena *arena, const char *string);
MUST_USE char *arena_printf(struct arena *arena, const char *format, ...) PRINTF(2, 3);
void arena_cleanup(struct arena *arena);

#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
