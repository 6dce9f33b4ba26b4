#include "arch/arch.h"

#include <elf.h>
#include <fnmatch.h>

static const struct {
    const char *name, *pattern;
    unsigned e_machine;
} arches[] = {
    [ARCH_UNKNOWN] = {"unknown", "", EM_NONE},
    [ARCH_X86_64] = {"x86_64", "@(x86_64|amd64)", EM_X86_64},
    [ARCH_I386] = {"i386", "@(i[3-6]86|x86)", EM_386},
    [ARCH_AARCH64] = {"aarch64", "@(aarch64*|arm64)", EM_AARCH64},
    [ARCH_ARM] = {"arm", "arm*", EM_ARM},
    [ARCH_S390X] = {"s390x", "s390*", EM_S390},
};

enum arch arch_of_host(void)
{
#if defined(__x86_64__)
    return ARCH_X86_64;
#elif defined(__i386__)
    return ARCH_I386;
#elif defined(__aarch64__)
    return ARCH_AARCH64;
#elif defined(__arm__)
    return ARCH_ARM;
#elif defined(__s390x__)
    return ARCH_S390X;
#else
    return ARCH_UNKNOWN;
#endif
}

enum arch arch_from_name(const char *machine)
{
    for (size_t i = 0; machine && i < COUNT_OF(arches); i++)
        if (!fnmatch(arches[i].pattern, machine, FNM_EXTMATCH))
            return (enum arch)i;
    return ARCH_UNKNOWN;
}

enum arch arch_from_elf(unsigned e_machine)
{
    for (size_t i = 0; i < COUNT_OF(arches); i++)
        if (arches[i].e_machine == e_machine)
            return (enum arch)i;
    return ARCH_UNKNOWN;
}

const char *arch_name(enum arch arch)
{
    return arches[arch].name;
}
