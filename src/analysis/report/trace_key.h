/* A tracepoint's payload, as text and as a sample key. */
#pragma once

#include "analysis/profile/sample_key.h"
#include "perfdata/tracepoint.h"

/* As `tracepoints_text`, with the kernel functions that the payload points to named. */
struct error *hit_payload_text(const struct hit *hit, struct tracepoints *tracepoints,
                               struct output *out);

/* "trace"; NULL for another name. */
const struct sample_key *trace_key_find(const char *name);
