/*
 * One object's DWARF, through libdw, with its dwz and split files. Addresses are the ELF file's.
 *
 * libdw is not thread-safe: do HOLD(debuginfo_mutex(info)) around every use of the functions below
 * the mutex and of the DIEs that they give. DIEs and strings stay valid until debuginfo_close.
 */
#pragma once

#include "base/vec.h"
#include "base/workers.h"
#include "object/elf_object.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

struct debuginfo;

typedef VEC(Dwarf_Die) die_vec;

/* `*out` is NULL if there is no DWARF. What cannot be read is named in `notes`, once. */
struct error *debuginfo_open(struct elf_object *object, const struct notes *notes,
                             struct debuginfo **out);
void debuginfo_close(struct debuginfo *info);
DEFINE_CLEANUP(debuginfo, debuginfo_close)

pthread_mutex_t *debuginfo_mutex(struct debuginfo *info);

struct debug_unit {
    Dwarf_Die root;  /* its children are the unit's DIEs: for split DWARF, those of the .dwo */
    Dwarf_Die lines; /* has the line table and the ranges: the skeleton, or the same as `root` */
};

/*
 * Returns the compilation units, in the file's order. Asking for one opens its .dwo, if it has one.
 */
size_t debuginfo_unit_count(const struct debuginfo *info);
const struct debug_unit *debuginfo_unit(struct debuginfo *info, size_t index);
/*
 * The DIEs that hold globals: those of the compilation units, and then of the partial units into
 * which dwz moves a variable that several define. False past the last.
 */
bool debuginfo_root(struct debuginfo *info, size_t index, Dwarf_Die *root);
/* Returns the unit whose code covers `address`, or NULL. It needs no .debug_aranges. */
const struct debug_unit *debuginfo_unit_at(struct debuginfo *info, uint64_t address);

/*
 * Replaces `scopes` with the DIEs whose code covers `address`, outermost first: a subprogram, then
 * inlined subroutines and lexical blocks. None if no function is there. Each unit is indexed once.
 */
struct error *debuginfo_scopes_at(struct debuginfo *info, uint64_t address, die_vec *scopes);
