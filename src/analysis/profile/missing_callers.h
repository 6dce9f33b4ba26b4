/* Finds out whether a profile's chains of frame pointers lack callers, and why. */
#pragma once

#include "analysis/profile/profile.h"

struct missing_callers {
    uint64_t samples;         /* These are the samples whose stack is the kernel's own chain. */
    uint64_t at_kernel_limit; /* So many of them have reached the kernel's limit of frames. */
    /* If much of the hottest code keeps no frame pointer, this is the hottest such function. */
    const struct profile_function *frameless;
};

struct error *profile_missing_callers(const struct profile *profile, struct missing_callers *out);
