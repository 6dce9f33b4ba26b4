/* Says why a program's allocations are not seen, and what to do. */
#pragma once

#include "base/table.h"
#include "record/heap/process_heap.h"

/* Start with `{notes}`. */
struct obstacles {
    const struct notes *notes;
    struct table examined; /* It has a key for each executable. */
    unsigned warnings;
};

/* Call this for a process that has had the time to connect. It warns once for each executable. */
struct error *obstacles_examine(struct obstacles *obstacles, const struct process_heap *heap,
                                uint64_t time);

static inline void obstacles_cleanup(struct obstacles *obstacles)
{
    table_cleanup(&obstacles->examined);
}
