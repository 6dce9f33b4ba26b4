/* Matches a regular expression against the names of the functions on a stack. */
#pragma once

#include "unwind/stack.h"

struct name_pattern;

/* `*out` is NULL if `text` is. `option` names the expression in an error. */
struct error *name_pattern_new(const char *option, const char *text, struct name_pattern **out);
void name_pattern_free(struct name_pattern *pattern);
DEFINE_CLEANUP(name_pattern, name_pattern_free)

/* Each worker passes its own number, and has each function's name matched only once. */
bool name_pattern_matches(struct name_pattern *pattern, unsigned worker, const struct frame *frame);
