/* DWARF types: their names, and the field at an offset. The caller holds the debuginfo's mutex. */
#pragma once

#include "base/output.h"
#include "debuginfo/die.h"

/* A position in an object: `offset`, plus an unknown multiple of `stride` unless that is 0. */
struct type_place {
    Dwarf_Die type;
    uint64_t offset, stride;
};

/* As C spells it, without qualifiers: "struct node *", "long[4]". */
void type_format(Dwarf_Die *type, struct output *out);
/* 0 if unknown. */
uint64_t type_size(Dwarf_Die *type);
/* False if `type` is no pointer or reference, or points to void or to code. */
bool type_pointee(Dwarf_Die *type, Dwarf_Die *pointee);
/* Whether it has fields worth naming, unlike a number or an atomic wrapped around one. */
bool type_has_fields(Dwarf_Die *type);

/*
 * Goes down to the innermost field or element that is certain, and appends the way there to `path`
 * (which may be NULL): ".per_cpu[3].hits", with "[]" for an unknown index. False if the place is
 * outside the object, or if no array accounts for its stride; `path` is then as it was.
 */
bool type_find_field(const struct type_place *place, struct output *path, struct type_place *field);
