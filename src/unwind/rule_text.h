/* A rule as the text that a recording keeps for when its files are gone; see docs/stacks.md. */
#pragma once

#include "base/output.h"
#include "unwind/rules.h"

/* Among the kinds of machine/evidence/annotations.h. */
enum { ANNOTATION_UNWIND_RULE = 0x100 };

void rule_text_write(struct output *out, enum rule_origin origin, const struct frame_rule *rule);

/*
 * `*origin` stays as it is if the text is damaged. Expressions point into `storage`, which must be
 * empty.
 */
struct error *rule_text_read(const char *text, byte_vec *storage, enum rule_origin *origin,
                             struct frame_rule_buffer *out);
