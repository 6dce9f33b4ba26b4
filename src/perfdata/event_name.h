/* The name of an event that a recording does not name. */
#pragma once

#include <linux/perf_event.h>

enum { EVENT_NAME_SIZE = 96 };

/* Such as "cycles:u", as perf would make it. Returns `name`. */
const char *event_default_name(const struct perf_event_attr *attr, char name[EVENT_NAME_SIZE]);
