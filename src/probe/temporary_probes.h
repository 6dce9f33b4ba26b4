/*
 * Probes that last for one run, as in -e 'probe:./app:find:4'. The kernel keeps a probe until it is
 * deleted, so each has a janitor: a small process that deletes it if this one is killed.
 */
#pragma once

#include "events/event_list.h"
#include "object/elf_object.h"

/* Zeroed is empty; `search` may then be set. */
struct temporary_probes {
    struct search_paths search;
    VEC(struct janitor) janitors;
};

/* Sources whose events may be probes. `probes` is borrowed. */
struct event_sources temporary_probes_sources(struct temporary_probes *probes);

/* Deletes the probes. Close their counters first, or the janitors are left to finish the job. */
void temporary_probes_cleanup(struct temporary_probes *probes);
