/*
 * For the recorder: what a machine has resolved goes into its `gathered` evidence. That evidence
 * grows between rounds. Call these while no thread resolves.
 */
#pragma once

#include "machine/machine.h"

/* Takes up the evidence that is new. */
struct error *machine_begin_round(struct machine *machine);
/* Adds the symbols of the locations that no earlier round had. */
struct error *machine_harvest_round(struct machine *machine);
/* Lists the build ids of the modules in `header`, with strings that belong to the machine. */
struct error *machine_list_build_ids(struct machine *machine, struct recording_header *header);
/* Drops the maps snapshots from before `time` that have been set against the records. */
struct error *machine_drop_evidence_before(struct machine *machine, uint64_t time);
/*
 * Frees every location and function, after which no resolver may be used again. With `begins_file`,
 * later rounds harvest as if there had been none before.
 */
void machine_forget_locations(struct machine *machine, bool begins_file);
