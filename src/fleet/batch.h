/*
 * The rows that recordings become. Every id is a hash of what it stands for, so a recording gives
 * the same rows wherever and however often it is sent, and readers count each row once.
 */
#pragma once

#include "base/table.h"
#include "fleet/schema.h"
#include "session/session.h"

/* Zeroed is empty. */
struct batch {
    struct output rows[TABLE_COUNT];
    struct table known; /* These frames and stacks have a row, by day and id. */
    uint64_t samples;
};

struct batch_options {
    const string_vec
        *labels;      /* See labels_prepare. One called "host" replaces the recorded name. */
    bool has_inlines; /* Stacks that were unwound get their inlined functions. */
};

/* Names and sums the samples of a recording. After an error the batch is still fit to be sent. */
struct error *batch_add(struct batch *batch, struct session *session,
                        const struct batch_options *options);
size_t batch_size(const struct batch *batch);
/* Leaves the batch empty. */
void batch_cleanup(struct batch *batch);
