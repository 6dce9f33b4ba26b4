/* Ends the recorder's last pass: what the machine resolved goes into the gathered evidence. */
#pragma once

#include "machine/machine.h"

/*
 * Adds the symbols of all locations so far to the `gathered` evidence, and drops generated code
 * that none used. `header` gets the build ids of the modules, with the evidence's strings.
 */
struct error *machine_harvest(struct machine *machine, struct recording_header *header);
