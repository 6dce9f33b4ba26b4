/* What `report --mem-mode` says beside its rows. */
#pragma once

#include "analysis/profile/profile.h"

/* Comment lines for each recording: what inference covers, or the latency of each level. */
struct error *summarize_accesses(const struct profile *profile, struct output *out);

/* For output that has no heading to say that addresses are inferred. */
void mention_inference(const struct profile *profile, const struct notes *notes);
