/*
 * Asks the running kernel about one symbol at a time, through a BPF program that is attached to
 * nothing. An answer takes a microsecond, while /proc/kallsyms takes tens of milliseconds to print.
 * Not thread-safe.
 */
#pragma once

#include "base/error.h"

struct kernel_query;

/* The strings last until the next call of kernel_query_symbol. */
struct kernel_answer {
    uint64_t start, size;
    const char *name;   /* It is NULL if there is no symbol, and the first of several names. */
    const char *module; /* It is NULL in the kernel proper. */
};

/*
 * Leaves `*out` NULL before Linux 5.16, without the privilege for BPF, and if the kernel hides its
 * addresses from this user.
 */
struct error *kernel_query_open(struct kernel_query **out);
void kernel_query_close(struct kernel_query *query);
DEFINE_CLEANUP(kernel_query, kernel_query_close)

/* Finds the symbol of the kernel or of a module that holds `address`. */
struct error *kernel_query_symbol(struct kernel_query *query, uint64_t address,
                                  struct kernel_answer *out);
/* Gives 0 if there is no such symbol. Before Linux 6.2, this may take milliseconds. */
struct error *kernel_query_address(struct kernel_query *query, const char *name, uint64_t *out);
