/* How many bytes of the heap were live over time. */
#pragma once

#include "analysis/profile/profile.h"

/*
 * Fills the empty `peaks` with the most that was live in each time quantum, summed over the
 * profile's recordings. It stays empty if none has a heap profile.
 */
struct error *live_bytes_by_slot(const struct profile *profile, u64_vec *peaks);
