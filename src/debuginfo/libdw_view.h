/*
 * A libdw handle over sections that are already loaded. On its own, libdw would decompress them
 * again, fail on zstd, and read a kernel module's without their relocations.
 */
#pragma once

#include "base/notes.h"
#include "debuginfo/sections.h"

#include <elfutils/libdw.h>

/* A zeroed one is safe to clean up. */
struct libdw_view {
    Dwarf *dwarf; /* NULL if libdw refused the sections, which `notes` then tells */
    Elf *elf;
};

struct error *libdw_view_open(struct libdw_view *view, const struct elf_image *image,
                              const struct dwarf_sections *sections, const struct notes *notes);
void libdw_view_cleanup(struct libdw_view *view);
