/*
 * Finds the function that owns a bytecode array. V8 has no pointer that way, and baseline code
 * knows only its bytecode. A frame's JSFunction leads there, but a sample may have no stack, and
 * the collector may have moved the JSFunction. Then all functions of the isolate are indexed.
 */
#pragma once

#include "runtime/v8/heap.h"

/* A zeroed one is empty. */
struct v8_owners {
    struct table functions;    /* A bytecode array led to this SharedFunctionInfo when indexed. */
    struct table script_lists; /* An isolate's Heap leads to the root that holds its scripts. */
    uint64_t next_search;      /* Until this time, nothing is indexed again. */
};

/* Returns the bytecode array that `data` is or holds, or 0. */
uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data);
/* Returns the SharedFunctionInfo of a JSFunction if it runs this bytecode, and else 0. */
uint64_t v8_owner_through(const struct v8_heap *heap, uint64_t function, uint64_t bytecode);
/* Sets `*shared` to the bytecode's SharedFunctionInfo, or to 0. */
struct error *v8_owner_search(struct v8_owners *owners, const struct v8_heap *heap,
                              uint64_t bytecode, uint64_t *shared);
void v8_owners_cleanup(struct v8_owners *owners);
