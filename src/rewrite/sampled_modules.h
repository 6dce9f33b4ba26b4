/* The modules that a recording's samples and their call stacks fall in. */
#pragma once

#include "session/session.h"

typedef VEC(const struct module *) module_vec;

/* Scans the session, and fills the empty `out` in order of path. */
struct error *sampled_modules(struct session *session, module_vec *out);

/* These are its steps, for a caller that visits the session itself. */
struct module_search;
/* It returns NULL when memory runs out. */
struct module_search *module_search_new(const struct session *session);
void module_search_free(struct module_search *search);
DEFINE_CLEANUP(module_search, module_search_free)
struct visitor module_search_visitor(struct module_search *search);
struct error *module_search_list(const struct module_search *search, module_vec *out);
