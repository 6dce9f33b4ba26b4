#include "arch/syscall_names.h"

#include <seccomp.h>

struct error *syscall_name(enum arch arch, int number, char **name)
{
    static const uint32_t tokens[] = {[ARCH_X86_64] = SCMP_ARCH_X86_64,
                                      [ARCH_I386] = SCMP_ARCH_X86,
                                      [ARCH_AARCH64] = SCMP_ARCH_AARCH64,
                                      [ARCH_ARM] = SCMP_ARCH_ARM,
                                      [ARCH_S390X] = SCMP_ARCH_S390X};
    bool is_known = arch < COUNT_OF(tokens) && tokens[arch];
    *name = is_known ? seccomp_syscall_resolve_num_arch(tokens[arch], number) : NULL;
    return NULL;
}
