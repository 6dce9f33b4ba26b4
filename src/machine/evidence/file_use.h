/* Tells the recorder which files its processes still need. Call these while no thread resolves. */
#pragma once

#include "base/table.h"
#include "machine/machine.h"

/*
 * Adds, as a key, the file_evidence of each file mapped by a process that had not ended by `time`.
 */
struct error *machine_list_mapped_files(const struct machine *machine, uint64_t time,
                                        struct table *files);
/* Stops using the files whose evidence is released. Their modules give no further names. */
void machine_close_released_files(struct machine *machine);
