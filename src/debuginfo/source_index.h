/*
 * From an address in an ELF object to its source line and inlined functions. A unit is read on
 * first need, and different threads read different units at the same time.
 */
#pragma once

#include "base/vec.h"
#include "object/elf_object.h"

struct source_index;

struct source_frame {
    const char *function; /* NULL in the outermost frame */
    const char *file;     /* the whole path, or NULL if unknown */
    uint32_t line;
};

typedef VEC(struct source_frame) source_frame_vec;

/*
 * `*out` is NULL if there is no DWARF. Without `with_lines`, frames have only their functions. The
 * arguments are borrowed, and `symfs` and `notes` may be NULL.
 */
struct error *source_index_open(struct elf_object *object, bool with_lines, const char *symfs,
                                const struct notes *notes, struct source_index **out);
void source_index_close(struct source_index *index);
DEFINE_CLEANUP(source_index, source_index_close)

/*
 * Replaces `frames` with those at `address`, innermost first; none if nothing is known. Names are
 * not demangled, and strings last as long as the index. Thread-safe.
 */
struct error *source_index_find(struct source_index *index, uint64_t address,
                                source_frame_vec *frames);
