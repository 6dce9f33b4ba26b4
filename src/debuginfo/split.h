/* Split DWARF: finding a skeleton's DIEs in a .dwo file or in a .dwp package. */
#pragma once

#include "debuginfo/units.h"

/* Where one program's split files may lie. The strings are borrowed. */
struct split_search {
    const char *program_path, *debug_path;
    const char *symfs; /* or NULL */
    struct elf_image *package;
};

/* Opens the program's package, if it has one. After that, `search` may serve many threads. */
struct error *split_search_open(struct split_search *search);
void split_search_cleanup(struct split_search *search);

/* A zeroed one is safe to clean up. It must not move. */
struct split_unit {
    const struct dwarf_unit *unit; /* NULL if no file has it */
    struct dwarf_file file;
    struct elf_image *image; /* NULL if it is in the package */
    struct arena arena;
};

/* A file from another compilation is passed over. */
struct error *split_unit_open(const struct split_search *search, const struct dwarf_unit *skeleton,
                              struct split_unit *out);
void split_unit_cleanup(struct split_unit *split);
