/* The options that choose samples. They fill a `struct filter_spec`. */
#pragma once

#include "cli/command.h"
#include "session/filter.h"

/* -c --comms, --dsos, -S --symbols, --pid, --tid, -C --cpu, --time */
extern const struct option_spec filter_option_specs[];
