/*
 * The units of .debug_info, and as much of their DIEs as places code in its source. Unlike libdw,
 * this reader serves many threads at once, and reads a unit in one pass without allocating.
 */
#pragma once

#include "base/table.h"
#include "debuginfo/forms.h"
#include "debuginfo/ranges.h"
#include "debuginfo/sections.h"

#define NO_LINE_TABLE UINT64_MAX

/* Many DIEs may name the same list or table, so the size of a file does not bound the work. */
enum {
    DWARF_RANGES_MAX = 1 << 24, /* in one file, unit or function */
    DWARF_REREADS_MAX = 64,     /* of a file's bytes, on average */
};

struct dwarf_unit {
    uint64_t offset; /* of its header, in .debug_info */
    uint64_t root, end;
    const struct dwarf_file *file;
    struct dwarf_format format;
    uint64_t abbreviations_offset;
    struct abbreviations_slot *abbreviations;

    /* From the root DIE. A split unit gets the first three from its skeleton. */
    uint64_t base_address, addresses_base, ranges_base;
    uint64_t range_lists_base, string_offsets_base, line_table;
    bool is_compilation; /* as opposed to a type unit or a partial unit */
    const char *name, *folder;
    const char *split_name; /* of a skeleton's .dwo file; else NULL */
    uint64_t split_id;
};

/* It must not move once its units are read. */
struct dwarf_file {
    struct dwarf_sections sections;
    const struct dwarf_file *shared; /* the dwz file, or NULL */
    bool is_split;
    VEC(struct dwarf_unit) units;
    size_t unreadable_units;
    struct table abbreviations; /* the slots, which units share after dwz */
    _Atomic uint64_t bytes_read;
};

/* The caller has set the first three fields. Adds each unit's code to `code`, unless it is NULL. */
struct error *dwarf_file_read_units(struct dwarf_file *file, address_range_vec *code);
void dwarf_file_cleanup(struct dwarf_file *file);
/* Counts a list or table that was read. ERROR_LIMIT once that is past all reason. */
struct error *dwarf_file_count_read(const struct dwarf_file *file, size_t size);

enum entry_attribute {
    ENTRY_NAME,
    ENTRY_LINKAGE_NAME,
    ENTRY_ORIGIN, /* DW_AT_abstract_origin or DW_AT_specification */
    ENTRY_LOW_PC,
    ENTRY_HIGH_PC,
    ENTRY_RANGES,
    ENTRY_CALL_FILE,
    ENTRY_CALL_LINE,
    ENTRY_LINE_TABLE,
    ENTRY_FOLDER,
    ENTRY_SPLIT_NAME,
    ENTRY_SPLIT_ID,
    ENTRY_ADDRESSES_BASE,
    ENTRY_RANGES_BASE,
    ENTRY_RANGE_LISTS_BASE,
    ENTRY_STRING_OFFSETS_BASE,
    ENTRY_SIBLING,
    ENTRY_OTHER,
};

struct dwarf_entry {
    uint64_t offset;
    uint32_t tag; /* 0 ends a list of children */
    bool has_children;
    /* Only subprograms, inlined subroutines and types with members have these read. */
    struct form_value values[ENTRY_OTHER + 1];
};

/* Walks DIEs in the order of the file. `in.overrun` tells of damage. */
struct entry_reader {
    const struct dwarf_unit *unit;
    const struct abbreviations *abbreviations;
    struct cursor in;
};

struct error *entry_reader_open(const struct dwarf_unit *unit, uint64_t offset,
                                struct entry_reader *out);
/* Returns false at the end of the unit. */
bool entry_reader_next(struct entry_reader *reader, struct dwarf_entry *out);

static inline bool dwarf_entry_has_members(const struct dwarf_entry *entry)
{
    return entry->has_children &&
           (entry->tag == DW_TAG_structure_type || entry->tag == DW_TAG_class_type ||
            entry->tag == DW_TAG_union_type || entry->tag == DW_TAG_enumeration_type);
}

/* Steps over the children of the subprogram or type just read, if it says where they end. */
bool entry_reader_skip_children(struct entry_reader *reader, const struct dwarf_entry *entry);

/* NULL if the value is absent, or leads outside its section. */
const char *dwarf_string(const struct dwarf_unit *unit, struct form_value value);
/* Returns the unit that a reference leads into, and the DIE's offset; or NULL. */
const struct dwarf_unit *dwarf_follow(const struct dwarf_unit *unit, struct form_value reference,
                                      uint64_t *offset);
/* Of DW_FORM_addr or an index into .debug_addr. False for another form. */
bool dwarf_address(const struct dwarf_unit *unit, struct form_value value, uint64_t *address);
/* Appends the code that a DIE covers, each range with `value`. */
struct error *dwarf_entry_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry,
                                 uint64_t value, address_range_vec *ranges);
