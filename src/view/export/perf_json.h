/* Every sample of a recording, in the JSON of `perf data convert --to-json`. */
#pragma once

#include "session/filter.h"

/* Writes those that `filter` takes. Sets `*samples` to the number that were written. */
struct error *perf_json_write(struct session *session, struct filter *filter, struct output *out,
                              uint64_t *samples);
