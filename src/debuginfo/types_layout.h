/* The members of a struct, class or union, found by the type's name. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vec.h"
#include "debuginfo/debuginfo.h"

struct layout_member {
    uint64_t offset, size; /* The offset counts from the start of the outermost type. */
    const char *name;      /* It is NULL for a base class or an anonymous member. */
    const char *type;
    unsigned depth; /* It is 0 for the type itself, and one more for each level of nesting. */
};

typedef VEC(struct layout_member) layout_member_vec;

/*
 * Fills the empty `members` with the type and its own, in the order of the source, with nested
 * records opened. `name` is as type_format gives it. Of several types with that name, it takes the
 * first that has at least `least_size` bytes, and it adds nothing if there is none. The caller
 * holds the mutex.
 */
struct error *type_layout_find(struct debuginfo *info, const char *name, uint64_t least_size,
                               struct arena *arena, layout_member_vec *members);
