/* For the recorder: what a machine has resolved goes into its gathered evidence. */
#pragma once

#include "machine/machine.h"

/*
 * Adds the symbols of all locations so far to the `gathered` evidence, and drops generated code
 * that none used. `header` gets the build ids of the modules, with the evidence's strings.
 */
struct error *machine_harvest(struct machine *machine, struct recording_header *header);

/*
 * For a journal, whose evidence grows between rounds. Each round starts with the first of these and
 * ends with the second, which adds only what no earlier round has.
 */
struct error *machine_begin_round(struct machine *machine);
struct error *machine_harvest_round(struct machine *machine);
