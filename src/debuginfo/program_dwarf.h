/* One ELF object's DWARF, with its dwz file, and which unit has the code at each address. */
#pragma once

#include "debuginfo/units.h"
#include "object/elf_object.h"

/* A zeroed one is safe to clean up. It must not move. */
struct program_dwarf {
    struct elf_image *image, *shared_image; /* NULL without DWARF, and without a dwz file */
    struct dwarf_file file, shared;
    address_range_vec code; /* the value is an index of `file.units` */
    struct arena arena;
};

/* What cannot be read is named in `notes` and left out. */
struct error *program_dwarf_load(struct program_dwarf *dwarf, struct elf_object *object,
                                 struct section_range wanted, const struct notes *notes);
void program_dwarf_cleanup(struct program_dwarf *dwarf);
