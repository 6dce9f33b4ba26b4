/* Source lines and inlined functions of a location, from DWARF or a jitdump. */
#pragma once

#include "machine/location.h"

struct debuginfo;

struct source_frame {
    const char *function; /* demangled like function_name; NULL in the outermost frame */
    const char *file;     /* the whole path, or NULL if unknown */
    uint32_t line;
};

/* Innermost first. The last is in the location's own function; the others were inlined. */
struct source_frames {
    uint32_t count; /* 0 without line information */
    struct source_frame items[];
};

/* Worked out once for each location, and kept as long as the machine. Thread-safe. */
struct error *location_source(const struct location *location, const struct source_frames **out);

/* The module's DWARF, opened on first need, or NULL if it has none. Thread-safe. */
struct error *module_debuginfo(const struct module *module, struct debuginfo **out);
