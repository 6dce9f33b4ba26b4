#include "arch/syscall_names.h"

struct error *syscall_name(UNUSED enum arch arch, UNUSED int number, UNUSED char **name)
{
    return error_new(ERROR_UNSUPPORTED,
                     "this locus was built without libseccomp, which naming system calls needs");
}
