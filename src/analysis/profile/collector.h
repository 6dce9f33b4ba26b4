/* Counting one session's samples into a profile. profile_add does it all at once; `top` in steps.
 */
#pragma once

#include "analysis/profile/profile.h"

struct collector;

struct error *collector_new(struct profile *profile, struct session *session,
                            struct collector **out);
void collector_free(struct collector *collector);
DEFINE_CLEANUP(collector, collector_free)

/* Returns the visitor that counts samples. Each worker counts in tables of its own. */
struct visitor collector_visitor(struct collector *collector);

/* Moves what the workers have counted into the profile. */
struct error *collector_drain(struct collector *collector);
