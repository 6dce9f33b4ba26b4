/* The privileges of this thread. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>

/* Returns whether this thread has a capability, such as CAP_BPF, in effect. */
bool has_capability(unsigned capability);
