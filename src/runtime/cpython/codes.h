/* Code objects that have been read, by their digests: the function's id and its lines. */
#pragma once

#include "base/table.h"
#include "runtime/cpython/walk.h"
#include "runtime/names.h"

/* A zeroed one is empty. */
struct python_codes {
    struct table by_digest;
    size_t size; /* This counts bytes. */
};

void python_codes_cleanup(struct python_codes *codes);
/* Empties them if they have grown large, and returns whether it did. */
bool python_codes_trim(struct python_codes *codes);

/* Only the first `lines_size` bytes of the copy's line table need exist. */
struct error *python_codes_add(struct python_codes *codes, struct runtime_names *names,
                               const struct code_copy *copy);

/* A Python frame that has been named. */
struct python_frame {
    uint64_t address; /* This is a runtime address, or one of the two below. */
    uint64_t anchor;  /* See struct walk_frame. */
};

enum { FRAME_UNPROVED, FRAME_INTERNAL /* CPython made it, and shows it in no traceback. */ };

typedef VEC(struct python_frame) python_frame_vec;

/* Gives a frame's address. A code object that is not known yet is read, if it is still there. */
struct error *python_codes_name(struct python_codes *codes, struct runtime_names *names,
                                struct walker *walker, const struct walk_frame *frame,
                                uint64_t *address);
/* Does so for a whole walk. One that is not whole ends with an unproved frame. */
struct error *python_codes_name_walk(struct python_codes *codes, struct runtime_names *names,
                                     struct walker *walker, const struct python_walk *walk,
                                     python_frame_vec *out);
