/* A machine at one time, as the side-band records from which another machine would be the same. */
#pragma once

#include "machine/machine.h"

typedef struct error *side_record_visitor(void *context, struct side_record *record);

/*
 * Visits records for the threads and mappings that there were at `time`, and for the kernel's
 * generated code. `origin` has a time no later than that, and no event. The machine must not have
 * forgotten `time`. The kernel's image and modules are left to their original records.
 */
struct error *machine_snapshot(const struct machine *machine, uint64_t time,
                               side_record_visitor *visit, void *context);
