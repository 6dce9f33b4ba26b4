/* Small conveniences, and cleanup at the end of a scope. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h> /* MIN and MAX */
#include <unistd.h>

#define LIKELY(x) __builtin_expect(!!(x), 1)
#define UNLIKELY(x) __builtin_expect(!!(x), 0)
#define UNUSED __attribute__((unused))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ALIGN_UP(value, alignment) (((value) + (alignment)-1) / (alignment) * (alignment))
/* Gives -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* AUTO(x) calls x_cleanup with the variable's address when it goes out of scope. */
#define AUTO(name) __attribute__((cleanup(name##_cleanup)))

/* Lets `AUTO(name) struct name *p` call `destroy(p)` unless p is NULL. */
#define DEFINE_CLEANUP(name, destroy)                                                              \
    static inline void name##_cleanup(struct name **pointer)                                       \
    {                                                                                              \
        if (*pointer)                                                                              \
            destroy(*pointer);                                                                     \
    }

/* Moves a pointer out of an AUTO variable. */
#define TAKE(pointer)                                                                              \
    ({                                                                                             \
        __typeof__(pointer) taken_ = (pointer);                                                    \
        (pointer) = NULL;                                                                          \
        taken_;                                                                                    \
    })

static inline void heap_cleanup(void *pointer)
{
    free(*(void **)pointer);
}

static inline void fd_cleanup(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

/* Bytes that someone else owns. */
struct bytes {
    const uint8_t *data;
    size_t size;
};

/* What one thread writes should lie this far from what others read. */
enum { CACHE_LINE = 64 };

/* Without the empty asm, gcc 12 drops the calls to any function that only prefetches. */
static inline void prefetch(const void *address)
{
    __builtin_prefetch(address);
    __asm__ volatile("");
}
