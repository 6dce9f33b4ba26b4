/* A sound copy of a recording: what can be read of it, in the form that perf 6.1 accepts. */
#pragma once

#include "perfdata/recording.h"
#include "perfdata/writer.h"

struct repair_summary {
    uint64_t samples;
    uint64_t dropped;  /* records that are malformed, of unknown types, or hardware trace */
    bool made_formats; /* some tracepoints' formats were lost, so they have stand-ins */
    uint64_t size;
};

/* Reads all of `recording`, which must be able to rewind. Fails if nothing can be recovered. */
struct error *repair_survey(struct recording *recording);
/* After repair_survey. */
struct error *repair_write(struct recording *recording, const struct writer_options *options,
                           struct repair_summary *summary);
