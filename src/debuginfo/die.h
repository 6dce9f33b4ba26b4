/*
 * Reading DIEs. Attributes are also looked for through DW_AT_abstract_origin and
 * DW_AT_specification. The caller holds the mutex of the DIE's debuginfo.
 */
#pragma once

#include "base/macros.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* Nesting past this is taken for damage, so that recursion over DIEs is bounded. */
enum { DIE_DEPTH_MAX = 512 };

/* `child` points to each child of `parent` in turn. */
#define DIE_EACH_CHILD(child, parent)                                                              \
    for (Dwarf_Die child##_die_,                                                                   \
         *child = dwarf_child(parent, &child##_die_) ? NULL : &child##_die_;                       \
         child; child = dwarf_siblingof(child, child) ? NULL : child)

/* These give NULL or false when the attribute is absent or has another form. */

static inline const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline bool die_unsigned(Dwarf_Die *die, unsigned name, uint64_t *value)
{
    Dwarf_Attribute attribute;
    return !dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), value);
}

/* `target` may be `die`. */
static inline bool die_reference(Dwarf_Die *die, unsigned name, Dwarf_Die *target)
{
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(die, name, &attribute), target);
}

static inline const char *die_name(Dwarf_Die *die)
{
    return die_string(die, DW_AT_name);
}

/* Returns the mangled name. */
static inline const char *die_linkage_name(Dwarf_Die *die)
{
    const char *name = die_string(die, DW_AT_linkage_name);
    return name ? name : die_string(die, DW_AT_MIPS_linkage_name);
}

/*
 * The file that DW_AT_decl_file or DW_AT_call_file names. It may be relative to the unit's folder.
 */
static inline const char *die_file(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index = 0;
    Dwarf_Die unit;
    Dwarf_Files *files = NULL;
    /* The number belongs to the unit that holds the attribute, which after LTO is another. */
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index) ||
        !dwarf_cu_die(attribute.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, NULL))
        return NULL;
    return dwarf_filesrc(files, index, NULL, NULL);
}
