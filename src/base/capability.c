#include "base/capability.h"

#include <sys/syscall.h>
#include <unistd.h>

bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return !syscall(SYS_capget, &header, sets) &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}
