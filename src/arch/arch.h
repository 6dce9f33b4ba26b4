/* The architectures that recordings and ELF files come from. */
#pragma once

#include "base/macros.h"

enum arch { ARCH_UNKNOWN, ARCH_X86_64, ARCH_I386, ARCH_AARCH64, ARCH_ARM, ARCH_S390X };

/* Every architecture's pages are a multiple of this. */
enum { SMALLEST_PAGE = 4096 };

enum arch arch_of_host(void);
/* From the machine field of uname(2), as recordings store it. NULL gives ARCH_UNKNOWN. */
enum arch arch_from_name(const char *machine);
enum arch arch_from_elf(unsigned e_machine);
const char *arch_name(enum arch arch);
