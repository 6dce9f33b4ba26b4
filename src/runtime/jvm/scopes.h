/* Which methods and lines an address in a compiled method stands for, inlined ones included. */
#pragma once

#include "runtime/jvm/blobs.h"

/* Returns whether the compiler recorded a scope at exactly `pc`, as it does at each Java call. */
bool nmethod_has_scope_at(struct hotspot *jvm, struct blob *nmethod, uint64_t pc);
/*
 * Returns the runtime addresses for `pc`, innermost first. There is at least one, which may be a
 * marked gap. They are marked as inferred unless `pc` has a scope, and last until the next call.
 */
const uint64_t *nmethod_frames(struct hotspot *jvm, struct blob *nmethod, uint64_t pc,
                               size_t *count);
