/* The DWARF sections of one file: decompressed, and for a kernel module also relocated. */
#pragma once

#include "object/elf_image.h"

enum dwarf_section {
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_LINE_SECTIONS, /* lines alone need only those before this */
    DEBUG_INFO = DEBUG_LINE_SECTIONS,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_SOURCE_SECTIONS, /* lines and inlined functions need only those before this */
    DEBUG_LOC = DEBUG_SOURCE_SECTIONS,
    DEBUG_LOCLISTS,
    DEBUG_TYPES,
    DEBUG_ALL_SECTIONS
};

struct dwarf_sections {
    struct bytes of[DEBUG_ALL_SECTIONS]; /* empty if absent */
    bool swapped;
    bool is_from_bolt; /* LLVM's binary optimizer has rewritten them. */
    /* What the linker discarded keeps its DWARF, with addresses outside these. */
    uint64_t code_start, code_end;
};

const char *dwarf_section_name(enum dwarf_section section);

/* Loads the first `count`, whose names end in `suffix`. Relocated copies go into `arena`. */
struct error *dwarf_sections_load(struct elf_image *image, const char *suffix, unsigned count,
                                  struct arena *arena, struct dwarf_sections *out);

/* From `offset` to the end of the section. */
static inline struct cursor dwarf_cursor(const struct dwarf_sections *sections,
                                         enum dwarf_section section, uint64_t offset)
{
    struct cursor in = cursor_over(sections->of[section].data, sections->of[section].size);
    in.swapped = sections->swapped;
    cursor_take(&in, offset);
    return in;
}

static inline bool dwarf_is_code(const struct dwarf_sections *sections, uint64_t start,
                                 uint64_t end)
{
    return start < end && start >= sections->code_start && start < sections->code_end;
}
