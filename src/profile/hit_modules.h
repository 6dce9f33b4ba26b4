/* The objects that a recording's samples fell in. */
#pragma once

#include "profile/session.h"

typedef VEC(const struct module *) module_vec;

/* Those with a file or a build id that hold a sample or one of its frames, sorted by path. */
struct error *session_hit_modules(struct session *session, module_vec *out);
