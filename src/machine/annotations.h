/*
 * Short texts about locations in files, which the recorder stores in the recording so
 * that a report has them when the binary is gone. Both functions are thread-safe.
 */
#pragma once

#include "machine/location.h"

/* `kind` is stored too, so a value keeps its meaning for ever. Outside the recorder, does nothing.
 */
struct error *location_annotate(const struct location *location, uint32_t kind, const char *text);

/* What the recording holds for this module, address and kind, or NULL. */
const char *location_annotation(const struct location *location, uint32_t kind);
