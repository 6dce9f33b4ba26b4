/* The runtimes that locus recognises. */
#pragma once

#include "runtime/runtime.h"

enum { RUNTIMES_MAX = 16 };

/* Returns them in a list that ends with NULL. */
const struct runtime *const *known_runtimes(void);
