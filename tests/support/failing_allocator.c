#include "failing_allocator.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

long allocations_left = -1;

__attribute__((constructor)) static void choose_from_environment(void)
{
    const char *number = getenv("FAIL_ALLOCATION");
    if (number)
        allocations_left = strtol(number, NULL, 10);
}

__attribute__((destructor)) static void say_if_never_reached(void)
{
    if (allocations_left >= 0)
        fprintf(stderr, "allocations left: %ld\n", allocations_left);
}

static bool should_fail(void)
{
    if (allocations_left < 0 || allocations_left-- > 0)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, failure, name, parameters, arguments)                                           \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return should_fail() ? (failure) : __real_##name arguments;                                \
    }
WRAP(void *, NULL, malloc, (size_t size), (size))
WRAP(void *, NULL, calloc, (size_t count, size_t size), (count, size))
WRAP(void *, NULL, realloc, (void *old, size_t size), (old, size))
WRAP(void *, NULL, reallocarray, (void *old, size_t count, size_t size), (old, count, size))
WRAP(void *, NULL, aligned_alloc, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, NULL, strdup, (const char *text), (text))
WRAP(char *, NULL, strndup, (const char *text, size_t size), (text, size))
