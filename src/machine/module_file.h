/* Finds the very file that a module was mapped from. Any thread may call these. */
#pragma once

#include "machine/modules.h"

/* For a recording that does not tell, finds the ELF file that a mapping of an archive lies in. */
struct error *module_find_member(struct machine *machine, const struct mmap_record *mmap,
                                 struct zip_member *out);
struct error *module_find_file(struct module_state *state);
/*
 * For bytes that no build id covers. Leaves `*fd` at -1 unless the file is as it was when mapped.
 */
struct error *module_open_unchanged(struct module_state *state, int *fd);
/* Opens a mapped file that may have grown since, such as a jitdump. `*fd` is -1 if it is gone. */
struct error *module_open_growing(const struct module_state *state, int *fd);
