/*
 * For the recorder: what a machine has resolved goes into its `gathered` evidence. That evidence
 * grows between rounds. Call these while no thread resolves.
 */
#pragma once

#include "machine/machine.h"

/* Takes up the evidence that is new, and stops reading files that have been written over. */
struct error *machine_begin_round(struct machine *machine);
/* Adds the symbols of the locations that no earlier round had. */
struct error *machine_harvest_round(struct machine *machine);
/* Lists the build ids of the modules in `header`, with strings that belong to the evidence. */
struct error *machine_list_build_ids(struct machine *machine, struct recording_header *header);
