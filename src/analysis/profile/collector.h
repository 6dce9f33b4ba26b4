/* Counts one session's samples into a profile. profile_add does it at once, and `top` in steps. */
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

enum fading { FADE_NONE, FADE_SOME, FADE_ALL };

/*
 * Does the same for a live profile, after it has dropped none, an eighth or all of the old samples.
 */
struct error *collector_refresh(struct collector *collector, enum fading fading);
