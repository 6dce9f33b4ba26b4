/* When the samples of a profile were taken. */
#pragma once

#include "analysis/profile/profile.h"

/* From its first sample to its last, in nanoseconds. */
uint64_t session_duration(const struct session *session);

/* In nanoseconds since 1970; by the file's own time if it has no clock data; or else 0. */
uint64_t session_wall_start(const struct session *session);

/* How many time quanta after the first sample of its own recording. The profile is by thread. */
uint64_t context_time_slot(const struct profile *profile, const struct profile_context *context);
