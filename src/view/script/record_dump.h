/* A recording's records as they are stored, for `report --stats` and -D. They need no session. */
#pragma once

#include "base/output.h"
#include "perfdata/recording.h"

/* Each reads `recording` from where it is to its end. */

/* How many records there are of each type, in all and for each event. */
struct error *record_counts_text(struct recording *recording, struct output *out);
/* Every record in hex and decoded, in the file's order, and then the counts. */
struct error *record_dump_text(struct recording *recording, struct output *out);
