/* The sort keys of --mem-mode: the data that a sample used, and how the access went. */
#pragma once

#include "profile/sample_key.h"

/* NULL if `name` is none of them. */
const struct sample_key *memory_key_find(const char *name);
/* All of them, ending with a zeroed one. */
extern const struct sample_key memory_keys[];

/* The default --sort for this recording. ERROR_NOT_FOUND if it can give no data addresses. */
struct error *memory_default_sort(const struct recording *recording, const char **keys);
