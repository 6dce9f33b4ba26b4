/* The vdso, which is an ELF file that lives in the kernel rather than on a disk. */
#pragma once

#include "machine/evidence/evidence.h"

#define VDSO_PATH "[vdso]"

/* A 64-bit kernel has a second vdso for 32-bit processes, told apart by its address. */
struct file_key vdso_key(uint64_t start, enum arch kernel_arch);
bool vdso_is_native(const struct file_key *key);
/* Returns the name that perf's table of build ids has for it. */
const char *vdso_build_id_path(const struct file_key *key);

/* This process's own; empty if it has none. */
struct bytes vdso_of_this_process(void);
