/* Events that count only inside a cgroup. */
#pragma once

#include "events/event_list.h"

/* Gives the events the names of a comma-separated list in turn. A single name serves them all. */
struct error *cgroups_assign(struct event_list *events, const char *names);
/* Repeats the events for each cgroup of a comma-separated list of names or regular expressions. */
struct error *cgroups_expand(struct event_list *events, const char *patterns);
/* Opens the cgroup's directory, for perf_event_open. */
struct error *cgroup_open(const char *name, int *fd);
