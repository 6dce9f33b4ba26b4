/* A tracepoint's payload, as text and as a sample key. */
#pragma once

#include "analysis/profile/sample_key.h"
#include "perfdata/tracepoints/tracepoint.h"

/* Writes what tracepoints_text does, and names the kernel functions that the payload points to. */
struct error *hit_payload_text(const struct hit *hit, struct tracepoints *tracepoints,
                               struct output *out);

/* Finds the key "trace". It returns NULL for any other name. */
const struct sample_key *trace_key_find(const char *name);
