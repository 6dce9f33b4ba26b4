/* One unit's functions and what was inlined into them. Zeroed is empty. One thread at a time. */
#pragma once

#include "base/table.h"
#include "debuginfo/units.h"

struct inlined_call {
    const struct inlined_call *caller; /* NULL if the function itself made this call */
    uint64_t entry;                    /* the offset of its DIE */
    uint32_t file, line;               /* of the call */
};

struct inline_index {
    const struct dwarf_unit *unit;
    address_range_vec functions; /* the value is the DIE's offset */
    struct table bodies;         /* from that offset to the function's calls, read on first need */
    struct arena arena;
    bool lacks_nested; /* Functions inside functions or types are listed on first need. */
    bool damaged;
};

struct error *inline_index_read(struct inline_index *index, const struct dwarf_unit *unit);
void inline_index_cleanup(struct inline_index *index);

/* Finds the innermost call whose code covers `address`, or NULL. */
struct error *inline_index_find(struct inline_index *index, uint64_t address,
                                const struct inlined_call **out);
/* Finds the mangled name of the function that was called, or else its plain one, or NULL. */
struct error *inlined_call_name(const struct inline_index *index, const struct inlined_call *call,
                                const char **name);
