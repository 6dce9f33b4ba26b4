/* Source lines and inlined functions of a location, from DWARF or a jitdump. */
#pragma once

#include "debuginfo/source_index.h"
#include "machine/location.h"

struct debuginfo;

/*
 * Innermost first. The last is in the location's own function; the others were inlined, and their
 * names are demangled like function_name. Within a module, equal names are one pointer.
 */
struct source_frames {
    uint32_t count; /* 0 without line information */
    struct source_frame items[];
};

/* Worked out once for each location, and kept as long as the machine. It is thread-safe. */
struct error *location_source(const struct location *location, const struct source_frames **out);
/* Does that for later, unless it would have to wait for another thread to open the DWARF. */
struct error *location_preload_source(const struct location *location);
/* Gives only the innermost file and line, which is much quicker to find. The file may be NULL. */
struct error *location_line(const struct location *location, struct source_frame *out);
/* Replaces `frames` with those at any `address` in `function`. It is thread-safe. */
struct error *function_source_at(const struct function *function, uint64_t address,
                                 source_frame_vec *frames);

/* Finds the module's DWARF, opened on first need, or NULL if it has none. It is thread-safe. */
struct error *module_debuginfo(const struct module *module, struct debuginfo **out);
