/* The events that have names: the kernel's generic ones, and those in sysfs and tracefs. */
#pragma once

#include "events/event_list.h"

enum event_kind { EVENT_HARDWARE, EVENT_SOFTWARE, EVENT_CACHE, EVENT_PMU, EVENT_TRACEPOINT };

struct catalog_entry {
    enum event_kind kind;
    const char *name;  /* -e takes this: "cpu-cycles", "msr/tsc/", "sched:sched_switch". */
    const char *alias; /* This is another name, such as "cycles", or NULL. */
    const char *terms; /* Only a PMU's event has these, such as "event=0x3c". */
    uint32_t type;     /* These two are set for hardware, software and cache events. */
    uint64_t config;
};

typedef struct error *catalog_visitor(void *context, const struct catalog_entry *entry);

/*
 * Visits the events of one kind; those from files in order of name. Generic events are visited
 * whether or not this machine has them: see counter_is_supported. `sources` may be NULL.
 */
struct error *event_catalog_each(const struct event_sources *sources, enum event_kind kind,
                                 catalog_visitor *visit, void *context);

/* Finds a hardware, software or cache event by any of its names. */
bool event_catalog_find(const char *name, uint32_t *type, uint64_t *config);
