/*
 * A fiber's stack may end anywhere, so the kernel makes the first copies. Once a range is known to
 * reach the top of the thread's own stack without a hole, memcpy serves.
 */
#include "preload/stack_copy.h"

#include <errno.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/uio.h>

enum { SMALLEST_PAGE = 4096, PROOF_PAGES_MAX = 64 };

/* The main thread's first frame lies below this. Another thread's lies below its descriptor. */
extern void *main_stack_end __asm__("__libc_stack_end") __attribute__((weak));

static __thread uint64_t proven_start, proven_end;

__attribute__((noinline)) uint64_t address_after_call(void)
{
    return (uintptr_t)__builtin_return_address(0);
}

size_t read_own_memory(pid_t self, void *to, size_t size, const struct iovec *from, size_t count)
{
    int saved = errno;
    /*
     * This way round, the kernel pins only the destination, rather than a page for each range. The
     * last argument goes on the stack, where clang would leave garbage above an int.
     */
    long copied =
        syscall(SYS_process_vm_writev, self, from, count, &(struct iovec){to, size}, 1UL, 0UL);
    errno = saved;
    return copied > 0 ? (size_t)copied : 0;
}

/* Extends the proven range down to `sp` if a byte of each page in between can be read. */
static void try_to_prove(uint64_t sp, struct iovec pages[PROOF_PAGES_MAX])
{
    if (!proven_end) {
        uint64_t descriptor = (uint64_t)pthread_self();
        bool is_main = syscall(SYS_gettid) == getpid() && sp > descriptor && &main_stack_end;
        proven_start = proven_end = is_main ? (uintptr_t)main_stack_end : descriptor;
    }
    uint64_t first = sp - sp % SMALLEST_PAGE;
    if (sp >= proven_start || proven_start - first > (uint64_t)PROOF_PAGES_MAX * SMALLEST_PAGE)
        return;
    uint8_t bytes[PROOF_PAGES_MAX];
    size_t count = 0;
    for (uint64_t page = first; page < proven_start; page += SMALLEST_PAGE)
        pages[count++] = (struct iovec){(void *)page, 1};
    if (read_own_memory(getpid(), bytes, count, pages, count) == count)
        proven_start = first;
}

_Static_assert(PROOF_PAGES_MAX * sizeof(struct iovec) <= HEAP_SITE_STACK, "room for the proof");

size_t stack_copy(uint64_t sp, uint8_t *to, size_t limit)
{
    /* The destination serves as scratch space, since the stack itself may be nearly full. */
    if (sp < proven_start || !proven_end)
        try_to_prove(sp, (void *)to);
    size_t size = 0;
    if (sp >= proven_start && sp < proven_end) {
        size = MIN(limit, proven_end - sp);
        memcpy(to, (const void *)sp, size);
    } else if (!(size =
                     read_own_memory(getpid(), to, limit, &(struct iovec){(void *)sp, limit}, 1))) {
        size = MIN(limit, SMALLEST_PAGE - sp % SMALLEST_PAGE); /* A sandbox refuses the call. */
        memcpy(to, (const void *)sp, size);
    }
    return size - size % sizeof(uint64_t);
}
