/* Where a running Lisp's code is, as the collector moves and frees it. */
#pragma once

#include "object/lisp/heap.h"
#include "runtime/runtime.h"

struct cached_code;

struct code_map {
    struct remote *memory;
    struct lisp_heap heap;
    VEC(struct cached_code) cached; /* They are sorted, and do not overlap. */
    struct table misses;            /* An address leads to when it is worth searching again. */
};

void code_map_init(struct code_map *map, const struct lisp_dialect *dialect, struct remote *memory);
void code_map_cleanup(struct code_map *map);
/* Finds the code that was at `pc` a moment ago, or leaves `*out` NULL. */
struct error *code_map_find(struct code_map *map, uint64_t pc, const struct lisp_code **out);
