/* Lets go of the files of programs that have ended, so that their file systems can be unmounted. */
#pragma once

#include "machine/machine.h"
#include "record/evidence/collector.h"

/*
 * Call it when all samples up to `named_until` have been named and harvested. `copy` is the
 * machine's evidence, whose files are the collector's in the same order.
 */
struct error *release_unused_files(struct evidence_collector *collector, struct evidence *copy,
                                   struct machine *machine, uint64_t named_until);
