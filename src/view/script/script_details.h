/* The fields of `script` that few recordings have: data addresses, registers and branches. */
#pragma once

#include "base/output.h"
#include "session/session.h"

/* Writes the fields before the sample's address. `*source_width` is the widest data_src so far. */
struct error *script_memory_fields(const struct hit *hit, uint32_t fields, size_t *source_width,
                                   struct output *out);
/* Writes the fields after that address. */
struct error *script_last_fields(const struct hit *hit, uint32_t fields, struct output *out);
