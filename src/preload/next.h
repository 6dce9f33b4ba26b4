/* The functions that the program would have called without this library. */
#pragma once

#include "base/macros.h"

#include <stdatomic.h>
#include <sys/types.h>

/* A field is NULL until next_resolve has run. */
struct next_functions {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
};

extern struct next_functions next;

/* Returns false if it is called from within itself, as by an old dlsym that allocates. */
bool next_resolve(void);

/* Whether `next.NAME` can be called. */
#define NEXT_IS_READY(name) (LIKELY(next.name) || (next_resolve() && next.name))

/* A function that only some programs have, such as operator new. All take at most three words. */
struct optional_function {
    const char *name;
    _Atomic(void *(*)(uintptr_t, uintptr_t, uintptr_t)) call;
    bool is_allocators; /* It is the allocator's own, so it may not go through malloc or free. */
};

/* Leaves `call` NULL if no loaded object defines it. */
void optional_function_resolve(struct optional_function *function);

struct code_range {
    uintptr_t start, size;
};

/* The first is empty if the allocator is the C library, whose other functions are its clients. */
extern struct code_range allocator_code, own_code;

static inline bool code_range_has(struct code_range range, const void *address)
{
    return (uintptr_t)address - range.start < range.size;
}

/* Whether a call from this address serves another call that is already counted. */
static inline bool is_nested_call(const void *caller)
{
    return code_range_has(allocator_code, caller) || code_range_has(own_code, caller);
}

/* Whether the C library is glibc. Others call their own malloc in ways that would count twice. */
bool libc_is_supported(void);
/* Whether the executable defines malloc, so that calls of it never come here. */
bool malloc_is_bypassed(void);
