/*
 * The JavaScript frames at each instruction and bytecode that samples have shown. The collector
 * moves and frees code, so an entry is checked against the heap once in each batch of samples.
 */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/owners.h"

struct v8_site {
    struct v8_code code; /* For a bytecode, `start` is the array's address. */
    uint64_t checked;    /* This is the memory's generation when `code` last was so. */
    u64_vec frames;      /* They are innermost first. There are none in a stub or on failure. */
};

struct v8_sites {
    struct v8_heap heap;
    struct v8_functions functions;
    struct v8_owners owners;
    struct table sites;       /* The key is the address of an instruction or a bytecode. */
    struct table deopt_data;  /* The key is a hash of optimised code's other fields. */
    struct table other_pages; /* A page with no code object leads to a generation and a pause. */
};

/* Returns false as v8_functions_init does. `sites` must not move afterwards. */
bool v8_sites_init(struct v8_sites *sites, struct runtime_process *process,
                   const struct v8_layout *layout);
void v8_sites_cleanup(struct v8_sites *sites);

/*
 * Each gives a site that lasts until the next call, or NULL if there is no such code. `function` is
 * the JSFunction that the frame held, or 0. It only shortens the search.
 */
struct error *v8_site_in_code(struct v8_sites *sites, uint64_t address, uint64_t function,
                              const struct v8_site **out);
/* An `offset` of -1 is the function's entry. */
struct error *v8_site_in_bytecode(struct v8_sites *sites, uint64_t bytecode, int32_t offset,
                                  uint64_t function, const struct v8_site **out);
