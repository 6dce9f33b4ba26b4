/* Large tables are read at random, so they are faster on huge pages: fewer faults and TLB misses.
 */
#pragma once

#include "base/macros.h"

#include <sys/mman.h>

static inline void prefer_huge_pages(void *memory, size_t size)
{
    enum { WORTHWHILE = 4 << 20 };
    if (size < WORTHWHILE)
        return;
    /* All of malloc's mapping is covered, since realloc cannot move one that has been split. */
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((uint8_t *)memory - into_page, size + into_page, MADV_HUGEPAGE);
}
