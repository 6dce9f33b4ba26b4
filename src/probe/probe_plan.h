/* The events that probes become, ready to be defined in the kernel. */
#pragma once

#include "probe/probe_target.h"

enum { PROBE_SITES_DEFAULT = 128 };

struct planned_site {
    const char *name;       /* An example is "first+33". */
    const char *definition; /* It follows the event's name: "/bin/app:0x12b1 key=%di:s64". */
};

struct planned_event {
    const char *group, *name;
    const char *place;     /* This is as the source has it: "find:4". */
    const char *path;      /* This is NULL in the kernel. */
    const char *arguments; /* These are their names, each after a blank. */
    bool is_return;
    struct planned_site *sites;
    size_t site_count;
};

/* Zeroed is empty. Its strings are in the arenas of the targets. */
struct probe_plan {
    VEC(struct planned_event) events;
    bool no_inlines;
    size_t sites_max; /* One probe may have so many; 0 means PROBE_SITES_DEFAULT. */
};

/* Appends an event for each function that `text` names, with a site for each copy of its code. */
struct error *probe_plan_add(struct probe_plan *plan, struct probe_target *target,
                             const char *text);
void probe_plan_cleanup(struct probe_plan *plan);
