/* Bundles the files that a recording's samples fall in, laid out like perf's ~/.debug. */
#pragma once

#include "base/tar.h"
#include "session/session.h"

struct archive_totals {
    uint64_t files, bytes;
    uint64_t without_build_id; /* these go below symfs/, by their paths */
    bool has_kallsyms;
};

struct error *archive_sampled_files(struct session *session, struct tar *tar,
                                    const struct notes *notes, struct archive_totals *totals);
