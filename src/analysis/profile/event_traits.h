/* Chooses events by name, and tells what their periods are measured in. */
#pragma once

#include "base/error.h"
#include "perfdata/header.h"

enum unit { UNIT_COUNT, UNIT_NANOSECONDS, UNIT_BYTES };

enum unit event_period_unit(const struct event *event);
bool event_is_off_cpu(const struct event *event);

/* Returns true if its periods are amounts that people ask for, such as waits, and no intervals. */
bool event_measures_amounts(const struct event *event);

/*
 * Returns true if one of `names`, with commas between, is the event's. A name may leave out the
 * modifiers, the terms and the PMU. NULL matches every event.
 */
bool event_is_listed(const struct event *event, const char *names);

/* Returns the length of the first name in such a list. Commas between slashes are part of it. */
size_t event_name_length(const char *names);

/*
 * Gives the event that has `name`, or else the first that it matches. The error lists the others.
 */
struct error *header_find_event(const struct recording_header *header, const char *option,
                                const char *name, const struct event **out);
