/* Locations that were named on another machine, of which nothing but the names is at hand. */
#pragma once

#include "machine/machine.h"
#include "machine/source.h"

/*
 * Interns a copy of `named`, with its module and function, and ignores their ids. The function's
 * name and `source` are borrowed for the machine's life. The module's file is never looked for.
 */
struct error *machine_import_location(struct machine *machine, const struct location *named,
                                      const struct source_frames *source,
                                      const struct location **out);
