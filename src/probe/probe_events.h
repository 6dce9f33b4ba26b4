/* The probes that the kernel holds, through tracefs. They are the whole machine's. */
#pragma once

#include "base/output.h"
#include "probe/probe_plan.h"

/* "p:GROUP/NAME PLACE ARGUMENTS" and a newline. */
void probe_definition_write(const struct planned_event *event, const struct planned_site *site,
                            struct output *out);

/* Refuses a name that is in use or, with `renames`, gives it a number. `arena` holds new names. */
struct error *probe_events_name(struct probe_plan *plan, bool renames, struct arena *arena);
/* Adds every site of every event, or else none. */
struct error *probe_events_add(const struct probe_plan *plan);

/* One site of a probe. */
struct defined_probe {
    const char *group, *name;
    const char *place;     /* "PATH:OFFSET", or "SYMBOL+OFFSET" in the kernel */
    const char *arguments; /* "NAME=FETCH ..." */
    bool is_kernel, is_return;
};

/* Zeroed is empty. */
struct defined_probes {
    VEC(struct defined_probe) list; /* An event's sites are together. */
    struct arena arena;
};

/* `filter` is a name filter that "GROUP:NAME" or NAME must match. */
struct error *defined_probes_read(const char *filter, struct defined_probes *out);
void defined_probes_cleanup(struct defined_probes *probes);
bool defined_probes_share_event(const struct defined_probe *a, const struct defined_probe *b);
/* Removes all sites of the probe's event. */
struct error *probe_event_remove(const struct defined_probe *probe);

/* For writing definitions; the descriptor is the caller's. */
struct error *probe_events_open(bool is_kernel, int *fd);
