/* The functions that this library puts in front of the program's own allocator. */
#include "preload/next.h"
#include "preload/tracker.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

/* Our names differ from the symbols, so the compiler assumes nothing about these functions. */
#define EXPORT(symbol, type, name, parameters)                                                     \
    __attribute__((visibility("default"))) type name parameters __asm__(symbol);                   \
    type name parameters
#define INTERPOSE(type, name, parameters) EXPORT(#name, type, our_##name, parameters)

static __attribute__((noinline)) void *allocate(size_t size, const void *caller)
{
    return NEXT_IS_READY(malloc) ? track_call(next.malloc(size), size, caller, false) : NULL;
}

static __attribute__((noinline)) void release(void *block)
{
    track_free(block);
    if (NEXT_IS_READY(free))
        next.free(block);
}

/* These two are most of all calls, so they end in jumps and need no stack frame. */
INTERPOSE(void *, malloc, (size_t size))
{
    return LIKELY(tracker_lets_pass(size)) ? next.malloc(size)
                                           : allocate(size, __builtin_return_address(0));
}

INTERPOSE(void, free, (void *block))
{
    if (LIKELY(!tracker_may_know(block) && next.free))
        next.free(block);
    else
        release(block);
}

INTERPOSE(void *, calloc, (size_t count, size_t size))
{
    return NEXT_IS_READY(calloc) ? track(next.calloc(count, size), count * size, false) : NULL;
}

/* The old block is reported afterwards, since a failure leaves it as it was. */
static inline __attribute__((always_inline)) void *reallocate(void *old, size_t size)
{
    if (!NEXT_IS_READY(realloc))
        return NULL;
    bool was_sampled = sampled_set_may_have(old), is_reported = tracker_forget(old);
    uint64_t started = is_reported ? channel_time() : 0;
    void *block = next.realloc(old, size);
    if (is_reported && (block || !size))
        tracker_release(HEAP_MESSAGE_FREE, old, 0, started);
    else if (is_reported && was_sampled)
        sampled_set_add(old);
    return track(block, size, false);
}

INTERPOSE(void *, realloc, (void *old, size_t size))
{
    return reallocate(old, size);
}

INTERPOSE(void *, reallocarray, (void *old, size_t count, size_t size))
{
    size_t total = 0;
    if (!__builtin_mul_overflow(count, size, &total))
        return reallocate(old, total);
    errno = ENOMEM;
    return NULL;
}

INTERPOSE(int, posix_memalign, (void **block, size_t alignment, size_t size))
{
    int failure =
        NEXT_IS_READY(posix_memalign) ? next.posix_memalign(block, alignment, size) : ENOMEM;
    if (!failure)
        track(*block, size, false);
    return failure;
}

INTERPOSE(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return NEXT_IS_READY(aligned_alloc) ? track(next.aligned_alloc(alignment, size), size, false)
                                        : NULL;
}

INTERPOSE(void *, memalign, (size_t alignment, size_t size))
{
    return NEXT_IS_READY(memalign) ? track(next.memalign(alignment, size), size, false) : NULL;
}

/* mremap must know whether a range is anonymous. No block has an odd address, so the set serves. */
static inline const void *anonymous_mark(const void *start)
{
    return (const char *)start + 1;
}

static inline __attribute__((always_inline)) void *track_mapping(void *start, size_t size)
{
    sampled_set_add(anonymous_mark(start));
    return track(start, size, true);
}

static inline size_t whole_pages(size_t size)
{
    return ALIGN_UP(size, (size_t)getpagesize());
}

/* A range that cannot be written is only reserved address space. */
static inline __attribute__((always_inline)) void *map(void *address, size_t size, int protection,
                                                       int flags, int fd, off_t offset)
{
    if (!NEXT_IS_READY(mmap))
        return MAP_FAILED;
    uint64_t started = channel_time();
    void *start = next.mmap(address, size, protection, flags, fd, offset);
    if (start == MAP_FAILED || is_nested_call(__builtin_return_address(0)))
        return start;
    if (flags & MAP_FIXED)
        tracker_release(HEAP_MESSAGE_UNMAP, start, whole_pages(size), started);
    if (flags & MAP_ANONYMOUS && protection & PROT_WRITE)
        return track_mapping(start, whole_pages(size));
    sampled_set_remove(anonymous_mark(start));
    return start;
}

INTERPOSE(void *, mmap, (void *address, size_t size, int protection, int flags, int fd, off_t at))
{
    return map(address, size, protection, flags, fd, at);
}

INTERPOSE(void *, mmap64, (void *address, size_t size, int protection, int flags, int fd, off_t at))
{
    return map(address, size, protection, flags, fd, at);
}

INTERPOSE(int, munmap, (void *start, size_t size))
{
    uint64_t started = channel_time();
    sampled_set_remove(anonymous_mark(start));
    int failure = NEXT_IS_READY(munmap) ? next.munmap(start, size) : -1;
    if (!failure && !is_nested_call(__builtin_return_address(0)))
        tracker_release(HEAP_MESSAGE_UNMAP, start, whole_pages(size), started);
    return failure;
}

INTERPOSE(void *, mremap, (void *old, size_t old_size, size_t size, int flags, ...))
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    uint64_t started = channel_time();
    void *start =
        NEXT_IS_READY(mremap) ? next.mremap(old, old_size, size, flags, wanted) : MAP_FAILED;
    if (start == MAP_FAILED || is_nested_call(__builtin_return_address(0)))
        return start;
    if (flags & MREMAP_FIXED)
        tracker_release(HEAP_MESSAGE_UNMAP, start, whole_pages(size), started);
    tracker_release(HEAP_MESSAGE_UNMAP, old, whole_pages(old_size), started);
    return sampled_set_remove(anonymous_mark(old)) ? track_mapping(start, whole_pages(size))
                                                   : start;
}

/*
 * The rest usually call malloc or free, and are then only passed on. An allocator such as jemalloc
 * has its own versions, which do not. Each takes at most three words, which pass through unseen.
 */
static inline bool is_found(struct optional_function *function)
{
    if (UNLIKELY(!atomic_load_explicit(&function->call, memory_order_acquire)))
        optional_function_resolve(function);
    return function->call != NULL;
}

#define WORDS (uintptr_t first, uintptr_t second, uintptr_t third)

/* `size` is an expression of `first` and `block`. One that `is_direct` never calls malloc. */
#define ALLOCATES(symbol, size, is_direct)                                                         \
    static struct optional_function next_##symbol = {#symbol};                                     \
    EXPORT(#symbol, void *, our_##symbol, WORDS)                                                   \
    {                                                                                              \
        if (!is_found(&next_##symbol))                                                             \
            abort();                                                                               \
        if (!(is_direct) && !next_##symbol.is_allocators)                                          \
            return next_##symbol.call(first, second, third);                                       \
        void *block = next_##symbol.call(first, second, third);                                    \
        return track(block, block ? (size) : 0, false);                                            \
    }

#define FREES(symbol)                                                                              \
    static struct optional_function next_##symbol = {#symbol};                                     \
    EXPORT(#symbol, void, our_##symbol, WORDS)                                                     \
    {                                                                                              \
        if (!is_found(&next_##symbol))                                                             \
            abort();                                                                               \
        if (next_##symbol.is_allocators)                                                           \
            track_free((void *)first);                                                             \
        next_##symbol.call(first, second, third);                                                  \
    }

#define EACH_NEW(apply, suffix)                                                                    \
    apply(_Znwm##suffix, first, false) apply(_Znam##suffix, first, false)
#define EACH_DELETE(apply, suffix) apply(_ZdlPv##suffix) apply(_ZdaPv##suffix)
/* clang-format off */
#define EACH_OPERATOR(new, delete)                                                                 \
    EACH_NEW(new, ) EACH_NEW(new, RKSt9nothrow_t)                                                  \
    EACH_NEW(new, St11align_val_t) EACH_NEW(new, St11align_val_tRKSt9nothrow_t)                    \
    EACH_DELETE(delete, ) EACH_DELETE(delete, m) EACH_DELETE(delete, RKSt9nothrow_t)               \
    EACH_DELETE(delete, St11align_val_t) EACH_DELETE(delete, mSt11align_val_t)                     \
    EACH_DELETE(delete, St11align_val_tRKSt9nothrow_t)

EACH_OPERATOR(ALLOCATES, FREES)
ALLOCATES(strdup, strlen(block) + 1, false)
ALLOCATES(strndup, strlen(block) + 1, false)
ALLOCATES(valloc, first, true)
ALLOCATES(pvalloc, whole_pages(first), true)

#define RESOLVE(symbol, ...) optional_function_resolve(&next_##symbol);

/* std::get_new_handler, which shows that a C++ library is loaded. */
extern void get_new_handler(void) __asm__("_ZSt15get_new_handlerv") __attribute__((weak));

/* A first call would take the loader's lock, which a thread that waits for this one may hold. */
__attribute__((constructor)) static void resolve_early(void)
{
    RESOLVE(strdup) RESOLVE(strndup)
    if (get_new_handler) {
        EACH_OPERATOR(RESOLVE, RESOLVE)
    }
}
/* clang-format on */

/* These are C23's ways to free what malloc gave. Their other arguments are only hints. */
#define FREES_WITH_HINTS(name)                                                                     \
    INTERPOSE(void, name, (void *block))                                                           \
    {                                                                                              \
        our_free(block);                                                                           \
    }

FREES_WITH_HINTS(free_sized)
FREES_WITH_HINTS(free_aligned_sized)
