#include "base/pages.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WORTHWHILE = 64 << 10, POPULATE_WRITE = 23 /* older kernels than 5.14 refuse it */ };

void pages_populate(void *memory, size_t size)
{
    if (size < WORTHWHILE)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((uint8_t *)memory - into_page, size + into_page, POPULATE_WRITE);
}
