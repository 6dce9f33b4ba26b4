/* The name of a system call's number, from libseccomp. */
#pragma once

#include "arch/arch.h"
#include "base/error.h"

/* `*name` is malloc'ed, or NULL if the number has none. */
struct error *syscall_name(enum arch arch, int number, char **name);
