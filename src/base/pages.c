#include "base/pages.h"

#include "base/workers.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    WORTHWHILE = 64 << 10,
    WORTH_A_THREAD = 2 << 20,
    STEPS = 32,          /* Each call keeps other threads from mapping memory. */
    POPULATE_WRITE = 23, /* Older kernels than 5.14 refuse it. */
};

void pages_populate(void *memory, size_t size)
{
    if (size < WORTHWHILE)
        return;
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise((uint8_t *)memory - into_page, size + into_page, POPULATE_WRITE);
}

struct filling {
    struct bytes ranges[2];
    struct error *(*fill)(void *context);
    void *context;
};

static struct error *fill_or_populate(void *context, UNUSED unsigned worker, size_t task)
{
    const struct filling *filling = context;
    if (!task)
        return filling->fill(filling->context);
    for (size_t step = 0; step < STEPS; step++)
        for (const struct bytes *range = filling->ranges; range < filling->ranges + 2; range++)
            pages_populate((void *)((uintptr_t)range->data + range->size / STEPS * step),
                           range->size / STEPS);
    return NULL;
}

struct error *pages_populate_during(unsigned workers, struct bytes first, struct bytes second,
                                    struct error *(*fill)(void *context), void *context)
{
    bool is_worthwhile = workers > 1 && first.size + second.size >= WORTH_A_THREAD;
    return workers_run(workers, 1 + is_worthwhile, fill_or_populate,
                       &(struct filling){{first, second}, fill, context});
}
