/*
 * Short texts about locations in files, which the recorder stores in the recording so
 * that a report has them when the binary is gone. Both functions are thread-safe.
 */
#pragma once

#include "machine/location.h"

/*
 * `kind` is stored too, so a value keeps its meaning for ever. Outside the recorder, does nothing.
 */
struct error *location_annotate(const struct location *location, uint32_t kind, const char *text);

/* What the recording holds for this module, address and kind, or NULL. */
const char *location_annotation(const struct location *location, uint32_t kind);
/* Returns all that the recording holds for this address and kind, which are `*count` in a row. */
const struct annotation *module_annotations(const struct module *module, uint64_t address,
                                            uint32_t kind, size_t *count);

/* Returns true in a recorder whose samples keep their registers, so that a report may unwind. */
bool module_gathers_rules(const struct module *module);
