/*
 * The files behind an ELF object, for readers of DWARF. Each is found on first need; thread-safe.
 */
#pragma once

#include "object/elf_image.h"
#include "object/elf_object.h"
#include "object/frame_entries.h"

/* Returns the file that was opened. */
struct elf_image *elf_object_main_file(const struct elf_object *object);
/* Finds the file with the DWARF: the main file, or a separate one that matches it, or NULL. */
struct error *elf_object_debug_file(struct elf_object *object, struct elf_image **out);
/* Finds the dwz file that the debug file's .gnu_debugaltlink names, or NULL. */
struct error *elf_object_shared_debug_file(struct elf_object *object, struct elf_image **out);

/* These two never give NULL: a table is empty if the section is absent. */
struct error *elf_object_eh_frame(struct elf_object *object, const struct frame_table **out);
struct error *elf_object_debug_frame(struct elf_object *object, const struct frame_table **out);
