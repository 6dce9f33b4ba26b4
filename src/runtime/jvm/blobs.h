/*
 * The code cache. HotSpot calls each piece of code in it a blob, and a compiled method an nmethod.
 */
#pragma once

#include "runtime/jvm/hotspot.h"

enum blob_kind {
    BLOB_NMETHOD,
    BLOB_INTERPRETER,
    BLOB_DISPATCH,     /* These stubs find a call's target, and make no frame. */
    BLOB_ADAPTER,      /* These move arguments between interpreted and compiled code. */
    BLOB_CONTINUATION, /* A virtual thread returns here when it needs more frames from the heap. */
    BLOB_UPCALL,       /* Native code calls Java through one. */
    BLOB_STUB,
};

struct address_range {
    uint64_t start, size;
};

struct blob {
    uint64_t start, end;
    uint64_t identity, generation; /* When a blob is freed, another soon takes its place. */
    uint64_t certain_from;
    enum blob_kind kind;
    uint64_t label; /* This is the runtime address of its name, unless an nmethod. */
    uint64_t code,
        frame_complete;  /* The code starts at the first, and has a frame from the second. */
    uint64_t frame_size; /* It includes the return address. It is 0 if it is not fixed. */
    struct table return_addresses; /* For each address that was tested, 1 + whether it is one. */

    /* The rest is for an nmethod. */
    uint64_t method, verified_entry, osr_entry, stubs;
    uint64_t deopt_handlers[2], original_pc_offset;
    struct address_range pc_descs, scopes, metadata;
    VEC(struct keyed) scope_at; /* Each address that has a scope leads to its offset in `scopes`. */
    struct table chain_at;      /* An address leads to 1 + the index of its chain in `chains`. */
    u64_vec chains;             /* A chain is its length and then so many runtime addresses. */
};

/* Returns NULL if no blob holds `pc`. The result is valid until blobs_free_evicted. */
struct blob *blob_at(struct hotspot *jvm, uint64_t pc);
void blobs_free_evicted(struct hotspot *jvm);
void blobs_cleanup(struct hotspot *jvm);
