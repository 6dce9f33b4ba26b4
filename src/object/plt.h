/*
 * The stubs of a procedure linkage table. Linkers lay them out in many ways, so each is decoded to
 * find the slot that it jumps through, and the slot's relocation tells whom it calls.
 */
#pragma once

#include "object/elf_image.h"

struct plt_stub {
    uint64_t start, size;
    const char *callee; /* NULL for an ifunc of this file */
    uint64_t resolver;  /* of that ifunc */
    const char *name;   /* left for the caller to fill in */
};

typedef VEC(struct plt_stub) plt_stub_vec;

/* Returns the PLT section around `address`, or NULL. */
const struct elf_section *plt_section_at(const struct elf_image *image, uint64_t address);
/* Fills the empty `stubs`, in order of address. */
struct error *plt_read(const struct elf_image *image, plt_stub_vec *stubs);
