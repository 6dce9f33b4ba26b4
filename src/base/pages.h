/* Advice to the kernel on large allocations. It is only for speed, so it may fail. */
#pragma once

#include "base/macros.h"

#include <sys/mman.h>

/* All of malloc's mapping is covered, since realloc cannot move one that has been split. */
static inline void advise_pages(void *memory, size_t size, int advice)
{
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((uint8_t *)memory - into_page, size + into_page, advice);
}

/* What is read at random has fewer faults and TLB misses on huge pages. */
static inline void prefer_huge_pages(void *memory, size_t size)
{
    enum { WORTHWHILE = 4 << 20 };
    if (size >= WORTHWHILE)
        advise_pages(memory, size, MADV_HUGEPAGE);
}

/* A fresh page that is read before it is written faults twice, and interrupts the other threads. */
static inline void populate_pages(void *memory, size_t size)
{
    enum { WORTHWHILE = 64 << 10, POPULATE_WRITE = 23 /* since Linux 5.14 */ };
    if (size >= WORTHWHILE)
        advise_pages(memory, size, POPULATE_WRITE);
}
