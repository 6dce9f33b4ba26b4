/* Reads a server's answers, which are untrusted, into a session and its sums. */
#pragma once

#include "analysis/profile/sums.h"
#include "base/intern.h"

/* Zeroed is empty. */
struct answers {
    struct session *session; /* It has the events, and no records. */
    struct sums sums;
    u64_vec stack_ids, frame_ids; /* These are the ids that have been met, each once. */
    size_t missing;               /* The server had no row for so many of them. */
    /* The rest is private. */
    struct interner texts;
    struct arena arena;
    struct table events, stacks, frames; /* These lead from an id to an index plus 1. */
};

void answers_cleanup(struct answers *answers);

/* Call these four in order. Each takes the RowBinary answer to its statement in query.c. */

/* Opens the session, which has `options` and the name of their path. */
struct error *answers_read_events(struct answers *answers, struct bytes rows,
                                  struct session_options options);
struct error *answers_read_sums(struct answers *answers, struct bytes rows);
struct error *answers_read_stacks(struct answers *answers, struct bytes rows);
/* Completes the sums. What is missing becomes a frame that says so. */
struct error *answers_read_frames(struct answers *answers, struct bytes rows);
