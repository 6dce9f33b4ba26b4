/* A perf_event_attr as perf lists it. */
#pragma once

#include "base/output.h"

#include <linux/perf_event.h>

/* Lists each field that is not 0, as NAME, `equals` and VALUE. `lead` comes before the first. */
void attr_text(const struct perf_event_attr *attr, const char *lead, const char *equals,
               struct output *out);
