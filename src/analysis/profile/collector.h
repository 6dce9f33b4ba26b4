/* Counting one session's samples into a profile. profile_add does it all at once; `top` in steps.
 */
#pragma once

#include "analysis/profile/profile.h"

struct collector;

struct error *collector_new(struct profile *profile, struct session *session,
                            struct collector **out);
void collector_free(struct collector *collector);
DEFINE_CLEANUP(collector, collector_free)

/* A hit_visitor whose context is the collector. Each worker counts in tables of its own. */
struct error *collector_visit(void *context, const struct hit *hit);

/* A batch_visitor to the same end, for options that need no more than a batch has. */
bool collector_takes_batches(const struct collector *collector);
struct error *collector_visit_batch(void *context, const struct hit_batch *batch);

/* Moves what the workers have counted into the profile. */
struct error *collector_drain(struct collector *collector);
