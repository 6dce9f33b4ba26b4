/* A perf_event_attr as perf lists it. */
#pragma once

#include "base/output.h"

#include <linux/perf_event.h>

/* ", NAME = VALUE" for each field that is not 0. */
void attr_text(const struct perf_event_attr *attr, struct output *out);
