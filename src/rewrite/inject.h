/* Copies a recording, adding what perf needs in order to name its samples. */
#pragma once

#include "perfdata/writer.h"
#include "session/session.h"

struct inject_options {
    bool jit;               /* map an ELF file over each sampled function of a jitdump */
    const char *jit_folder; /* where those files are written; an absolute path */
    bool build_ids;         /* list the build ids of sampled files */
    bool sched_stat;        /* See sched_stat.h. */
    struct writer_options output;
};

struct inject_totals {
    uint64_t functions, build_ids; /* that were added */
};

/* `session` must be able to scan more than once. */
struct error *inject(struct session *session, const struct inject_options *options,
                     struct inject_totals *totals);
