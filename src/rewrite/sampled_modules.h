/* The modules that a recording's samples and their call stacks fall in. */
#pragma once

#include "session/session.h"

typedef VEC(const struct module *) module_vec;

/* Scans the session, and fills the empty `out` in order of path. */
struct error *sampled_modules(struct session *session, module_vec *out);
