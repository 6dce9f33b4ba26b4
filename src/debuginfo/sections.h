/* The DWARF sections of one file: decompressed, and for a kernel module also relocated. */
#pragma once

#include "object/elf_image.h"

enum dwarf_section {
    DEBUG_LINE,
    DEBUG_LINE_STR,
    DEBUG_INFO,
    DEBUG_ABBREV,
    DEBUG_STR,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_RANGES,
    DEBUG_RNGLISTS,
    DEBUG_LOC,
    DEBUG_LOCLISTS,
    DEBUG_TYPES,
    DEBUG_SECTION_COUNT
};

struct dwarf_sections {
    struct bytes of[DEBUG_SECTION_COUNT]; /* empty if absent */
    bool swapped;
    bool is_from_bolt; /* LLVM's binary optimizer has rewritten them. */
    /* What the linker discarded keeps its DWARF, with addresses outside these. */
    uint64_t code_start, code_end;
};

const char *dwarf_section_name(enum dwarf_section section);

/* The sections from `first` up to, but not with, `end`. */
struct section_range {
    enum dwarf_section first, end;
};

#define SECTIONS_OF_LINES ((struct section_range){DEBUG_LINE, DEBUG_INFO})
#define SECTIONS_OF_INLINES ((struct section_range){DEBUG_LINE_STR, DEBUG_LOC})
#define SECTIONS_OF_SOURCE ((struct section_range){DEBUG_LINE, DEBUG_LOC})
#define ALL_SECTIONS ((struct section_range){DEBUG_LINE, DEBUG_SECTION_COUNT})

/* Loads those `wanted`, whose names end in `suffix`. Relocated copies go into `arena`. */
struct error *dwarf_sections_load(struct elf_image *image, const char *suffix,
                                  struct section_range wanted, struct arena *arena,
                                  struct dwarf_sections *out);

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
