/* Reading every -i into one profile. */
#pragma once

#include "analysis/profile/profile.h"
#include "cli/input.h"
#include "fleet/query.h"

/* A zeroed input is empty. */
struct profile_input {
    VEC(struct session *) sessions;
    VEC(struct query) queries; /* There is one for each session, zeroed unless that is of a URL. */
    struct profile *profile;
};

/* Opens the recordings, so that their headers can be looked at. */
struct error *profile_input_open(struct profile_input *input, const struct input_options *options,
                                 struct invocation *invocation);

/* Counts their samples, and says so if some were lost, or many have no name. */
struct error *profile_input_read(struct profile_input *input, const struct profile_options *options,
                                 const struct notes *notes);

void profile_input_cleanup(struct profile_input *input);
