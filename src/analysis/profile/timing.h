/* When the samples of a profile were taken. */
#pragma once

#include "analysis/profile/profile.h"

/* Returns the nanoseconds from the first sample to the last. */
uint64_t session_duration(const struct session *session);

/* Returns nanoseconds since 1970, or 0. Without clock data it goes by the file's own time. */
uint64_t session_wall_start(const struct session *session);

/* Counts the time quanta since its recording's first sample. The profile must be by thread. */
uint64_t context_time_slot(const struct profile *profile, const struct profile_context *context);
