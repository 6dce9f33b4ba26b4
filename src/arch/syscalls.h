/* The system calls of each architecture: their names, and what their arguments mean. */
#pragma once

#include "arch/arch.h"
#include "base/arena.h"
#include "base/error.h"
#include "base/table.h"

enum { SYSCALL_ARGUMENTS = 6, SYSCALL_NUMBERS = 1024 };

struct syscall {
    const char *name; /* "syscall_N" for a number that has none */
    /*
     * A word for each argument, or NULL if they are not known. A word is an int's name; or a name
     * after # for a long, * for an address, $ for a string, ~ for bits or @ for a descriptor; or
     * NAME:SET, where SET names constants. A last word "=*" says that an address is returned.
     */
    const char *signature;
};

/* Names are looked up once. Zeroed is empty. */
struct syscall_table {
    struct table by_number;
    struct arena arena;
};

/* `*out` lasts as long as the table. Numbers that no architecture uses are all one call. */
struct error *syscall_find(struct syscall_table *table, enum arch arch, int64_t number,
                           const struct syscall **out);
void syscall_table_cleanup(struct syscall_table *table);
