/* The events of a recording, as `perf evlist` prints them. */
#pragma once

#include "base/output.h"
#include "perfdata/header.h"

struct event_list_style {
    int verbose; /* Above 0, every field of the attr is shown. */
    bool rate, groups, trace_fields;
};

struct error *event_list_text(const struct recording_header *header,
                              const struct event_list_style *style, struct output *out);
