/* Go's table of functions, which its runtime needs and so stripping leaves. Go 1.2 and later. */
#pragma once

#include "object/elf_image.h"
#include "object/symbol.h"

/* A zeroed table is empty. */
struct go_pclntab {
    struct bytes names;    /* a string table */
    struct cursor rows;    /* pairs of a start and an offset in `records`, then the last end */
    struct cursor records; /* each starts with the function's start, then its name's offset */
    uint64_t count;
    uint64_t text_start; /* starts are relative to it */
    uint8_t field_size;  /* of a start, and of an offset in `rows` */
};

/* Leaves `out` empty if `image` has no table that can be trusted. */
void go_pclntab_open(const struct elf_image *image, struct go_pclntab *out);
bool go_pclntab_find(const struct go_pclntab *table, uint64_t address, struct symbol *out);
/* Finds the function in `row`, which is below `table->count`. Returns false if it is damaged. */
bool go_pclntab_function(const struct go_pclntab *table, uint64_t row, struct symbol *out);
