/*
 * The entries of .eh_frame and .debug_frame: which addresses each covers, and the fields that its
 * call-frame instructions need. It works over plain bytes, so it serves jitdumps as well as files.
 */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/sort.h"
#include "base/vec.h"

struct frame_section {
    struct bytes bytes;
    uint64_t address;     /* of the first byte, for pc-relative pointers */
    uint8_t address_size; /* 4 or 8 */
    bool swapped;
    bool is_debug_frame;
};

/* An FDE together with its CIE. */
struct frame_entry {
    uint64_t start, size;
    uint64_t code_alignment;
    int64_t data_alignment;
    uint64_t return_column;
    uint8_t pointer_encoding; /* a DW_EH_PE_ value, for DW_CFA_set_loc */
    bool signal_frame;
    struct cursor initial_instructions, instructions;
};

/* A section and a way to search it. A zeroed table is empty. */
struct frame_table {
    struct frame_section section;
    struct bytes search_table; /* the sorted pairs of .eh_frame_hdr, if they can be used */
    uint64_t search_base;
    VEC(struct keyed) index; /* otherwise: start address and offset of each FDE */
};

/* `header` is .eh_frame_hdr; if it is empty, the section is walked once. Both are borrowed. */
struct error *frame_table_init(struct frame_table *table, const struct frame_section *section,
                               struct bytes header, uint64_t header_address);
void frame_table_cleanup(struct frame_table *table);
/* Finds the entry that covers `address`. It is thread-safe. */
bool frame_table_find(const struct frame_table *table, uint64_t address, struct frame_entry *out);
/* Finds the bounds of that entry, or else of the gap between two entries; true for an entry. */
bool frame_table_span(const struct frame_table *table, uint64_t address, uint64_t *start,
                      uint64_t *end);
/* Where .eh_frame lies according to its `header` section, or 0. */
uint64_t eh_frame_address(const struct frame_section *header);

/*
 * Reads the next FDE at or after `*offset` (0 at first), and advances it. Returns false at the end.
 */
bool frame_section_next(const struct frame_section *section, uint64_t *offset,
                        struct frame_entry *out);
/* Reads a pointer in a DW_EH_PE_ encoding. `in` lies within the section's bytes. */
uint64_t frame_section_pointer(const struct frame_section *section, struct cursor *in,
                               uint8_t encoding);
