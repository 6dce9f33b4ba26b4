/* DWARF types: their names, and the field at an offset. The caller holds the debuginfo's mutex. */
#pragma once

#include "base/output.h"
#include "debuginfo/die.h"

enum { TYPE_DEPTH_MAX = 64, DIMENSIONS_MAX = 16 };

static inline bool is_reference(int tag)
{
    return tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type;
}

/* Steps past typedefs, qualifiers and references to type units. False for void. */
bool type_peel(Dwarf_Die *type, Dwarf_Die *out);

/* An array's dimensions, in the order that the source writes them. */
struct array_shape {
    unsigned count;
    uint64_t firsts[DIMENSIONS_MAX];  /* These are the lowest indexes. */
    uint64_t lengths[DIMENSIONS_MAX]; /* A length is 0 where it is open. */
    bool is_column_major;
    bool is_dense; /* The elements lie side by side at its address, not behind a descriptor. */
};

void array_shape_read(Dwarf_Die *array, struct array_shape *out);
/* How many elements lie from one index of a dimension to the next; 0 if unknown. */
uint64_t array_shape_step(const struct array_shape *shape, unsigned dimension);

/* False for what is no member or base, or is static, or is a base that is placed at run time. */
bool member_offset(Dwarf_Die *member, uint64_t *offset);
/* Gives a bit field's bits from its record's start, in memory order. Others give false. */
bool member_bits(Dwarf_Die *member, uint64_t *first, uint64_t *count);

/* A position in an object: `offset`, plus an unknown multiple of `stride` unless that is 0. */
struct type_place {
    Dwarf_Die type;
    uint64_t offset, stride;
};

/* Returns "struct " or the like, or "". */
const char *type_keyword(Dwarf_Die *type);
/* As C spells it, without qualifiers: "struct node *", "long[4]". */
void type_format(Dwarf_Die *type, struct output *out);
/* Returns 0 if the size is unknown. */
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
