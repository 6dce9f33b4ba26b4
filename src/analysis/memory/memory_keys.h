/* The sort keys of --mem-mode: the data that a sample used, and how the access went. */
#pragma once

#include "analysis/profile/sample_key.h"
#include "machine/data/heap_history.h"

/* NULL if `name` is none of them. */
const struct sample_key *memory_key_find(const char *name);

/* The default --sort for this recording. ERROR_NOT_FOUND if it can give no data addresses. */
struct error *memory_default_keys(const struct recording *recording, bool has_log,
                                  const char **keys);
