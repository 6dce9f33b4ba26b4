/* Corrects the records by what the recorder's snapshots of /proc/PID/maps showed. */
#pragma once

#include "machine/process.h"

/*
 * This and maps_snapshots_correct take up the snapshot entries that are new since their last call.
 */
struct error *maps_snapshots_index(struct machine *machine);
/* Tells whether the anonymous memory that replaced `file` in `range` at `time` was a copy of it. */
struct error *maps_snapshots_show_copy(struct machine *machine, const struct process *process,
                                       const struct mapping *file, struct address_range range,
                                       uint64_t time, bool *out);
struct error *maps_snapshots_correct(struct machine *machine);
void maps_snapshots_cleanup(struct machine *machine);
