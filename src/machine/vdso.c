#include "machine/vdso.h"

#include <link.h>
#include <sys/auxv.h>

enum { NATIVE, COMPATIBLE };

struct file_key vdso_key(uint64_t start, enum arch kernel_arch)
{
    bool is_64_bit_kernel = kernel_arch != ARCH_I386 && kernel_arch != ARCH_ARM;
    return (struct file_key){
        .path = VDSO_PATH, .minor = is_64_bit_kernel && start <= UINT32_MAX ? COMPATIBLE : NATIVE};
}

bool vdso_is_native(const struct file_key *key)
{
    return key->minor == NATIVE;
}

const char *vdso_build_id_path(const struct file_key *key)
{
    return vdso_is_native(key) ? VDSO_PATH : "[vdso32]";
}

struct bytes vdso_of_this_process(void)
{
    const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return (struct bytes){0};
    /* The section headers come last in the file. */
    return (struct bytes){(const uint8_t *)header,
                          header->e_shoff + (size_t)header->e_shnum * header->e_shentsize};
}
