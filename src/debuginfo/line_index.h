/*
 * An address's innermost source line, from .debug_line alone. Most of a file's DWARF is in
 * .debug_info, which is slow to inflate, and DWARF 5's line tables need nothing from it.
 */
#pragma once

#include "debuginfo/source_index.h"

struct line_index;

/* Leaves `*out` NULL if the object has no line tables, or some that do need .debug_info. */
struct error *line_index_open(struct elf_object *object, struct line_index **out);
void line_index_close(struct line_index *index);
DEFINE_CLEANUP(line_index, line_index_close)

/*
 * Gives a NULL file if no table has the address. If a table is damaged, it clears `*is_sure`, and
 * the source_index should be asked, which tells of the damage. It is thread-safe.
 */
struct error *line_index_find(struct line_index *index, uint64_t address, struct source_frame *out,
                              bool *is_sure);
