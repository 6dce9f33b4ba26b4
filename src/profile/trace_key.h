/* The sample key for a tracepoint's payload. */
#pragma once

#include "profile/sample_key.h"

/* "trace"; NULL for another name. */
const struct sample_key *trace_key_find(const char *name);
