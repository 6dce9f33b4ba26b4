/* Where a probe that the kernel holds lies, in the source's terms. */
#pragma once

#include "probe/probe_events.h"

/* Keeps the last target open, since probes come in runs on one file. Zeroed is empty. */
struct probe_describer {
    struct probe_target_options options; /* The caller sets `search`. */
    struct probe_target target;
    char *path;
    bool is_open;
};

/* Appends, for example, "on find:4@app.c in /bin/app with key". */
struct error *probe_describe(struct probe_describer *describer, const struct defined_probe *probe,
                             struct output *out);
void probe_describer_cleanup(struct probe_describer *describer);
