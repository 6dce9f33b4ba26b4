/* Freeing a large profile piece by piece takes a tenth of a report's time, and exit does it too. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

void __lsan_do_leak_check(void) __attribute__((weak));
void __tsan_init(void) __attribute__((weak));

/* Only a build that checks for leaks of memory or threads frees everything. */
static inline bool frees_before_exit(void)
{
    return __lsan_do_leak_check != NULL || __tsan_init != NULL;
}
