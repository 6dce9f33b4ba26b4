/* The sort keys that name a data address by its heap block: alloc, alloc_site and alloc_offset. */
#pragma once

#include "analysis/profile/sample_key.h"

/* Returns NULL if `name` is none of them. */
const struct sample_key *allocation_key_find(const char *name);
