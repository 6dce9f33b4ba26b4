/* Fills a profile from stacks that have been named and summed elsewhere. */
#pragma once

#include "analysis/profile/profile.h"

/* A site is the id of a location in the session's machine, or a cut_site. */
struct summed_stack {
    uint32_t sampled;      /* This is the id of a location. */
    uint32_t first, count; /* These choose its sites, the outermost first. There may be none. */
};

struct sum {
    const char *comm;      /* It comes from an interner. */
    uint32_t event, stack; /* These are indices into the session's events and into `stacks`. */
    uint64_t time;         /* It is a multiple of the profile's time quantum. */
    struct tally tally;
};

/* Zeroed is empty. */
struct sums {
    u32_vec sites;
    VEC(struct summed_stack) stacks;
    VEC(struct sum) rows;
};

void sums_cleanup(struct sums *sums);

/* Refuses options that need more of a sample than its event, command, time and stack. */
struct error *sums_check_options(const struct profile_options *options);
/* Does what profile_add does, with `sums` in place of the session's samples. */
struct error *profile_add_sums(struct profile *profile, struct session *session,
                               const struct sums *sums);
