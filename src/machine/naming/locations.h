/* Interns functions and locations. */
#pragma once

#include "machine/naming/answer.h"

struct error *location_intern(struct machine *machine, const struct answer *answer,
                              enum address_kind kind, bool in_kernel, const struct location **out);
void locations_cleanup(struct machine *machine);
