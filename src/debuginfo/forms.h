/* The encodings of attribute values, which DIEs and line tables share (DWARF 5, section 7.5.5). */
#pragma once

#include "base/cursor.h"

#include <dwarf.h>

struct dwarf_format {
    uint16_t version;
    uint8_t address_size;
    uint8_t offset_size; /* 4, or 8 in 64-bit DWARF */
};

/* As it is stored: an index or an offset is not followed yet. */
struct form_value {
    uint32_t form; /* 0 for an attribute that is absent */
    union {
        uint64_t number;
        const char *string; /* of DW_FORM_string */
    };
};

enum { FORM_SIZE_VARIES = -1 };

int form_size(const struct dwarf_format *format, uint64_t form);
/* Blocks are skipped. An unknown form sets `in->overrun`, since nothing after it can be found. */
struct form_value form_read(struct cursor *in, const struct dwarf_format *format, uint64_t form);

/* An unsigned integer of up to 8 bytes. */
uint64_t dwarf_read_sized(struct cursor *in, size_t size);
/* Reads the length that starts a unit or a table, and steps over and returns what it covers. */
struct cursor dwarf_read_contribution(struct cursor *in, uint8_t *offset_size);
