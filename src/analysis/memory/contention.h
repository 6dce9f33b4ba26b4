/*
 * Whether threads use a cache line in the same stretch of time, and whether their bytes overlap.
 *
 * Two threads *meet* when one uses the line between two like uses by the other, one of them
 * writes, and the turn in between was brief. A turn is measured in the running time of the thread
 * that takes it. So threads that a busy machine runs in alternate slices meet, however long they
 * wait for a CPU, and threads that hand the line over after long phases do not.
 */
#pragma once

#include "base/error.h"
#include "base/table.h"
#include "base/vec.h"

/* This holds the milliseconds in which each thread has a sample. A zeroed one is empty. */
struct running_times {
    u64_vec ticks;
};

MUST_USE bool running_times_add(struct running_times *times, int32_t tid, uint64_t time);
/* Call once, after the last addition. */
MUST_USE bool running_times_settle(struct running_times *times);

struct line_use {
    uint64_t time;
    int32_t tid;
    uint8_t offset, size;
    bool writes;
    bool is_transfer; /* The hardware saw the line come from another core. */
    int32_t cpu;      /* It is -1 if unknown. */
};

enum verdict { VERDICT_NOT_SHARED, VERDICT_FALSE_SHARING, VERDICT_TRUE_SHARING };

struct contention {
    enum verdict verdict;
    bool has_false_part;  /* Some threads meet only on different bytes, whatever the verdict. */
    bool is_concurrent;   /* Some meetings were not on one CPU, so the line had to move. */
    struct table threads; /* It has a key for the tid, as a uint32_t, of each that takes part. */
};

/* `uses` are in order of time. A measured transfer is proof enough of the same stretch of time. */
struct error *contention_judge(const struct line_use *uses, size_t count,
                               const struct running_times *times, struct contention *out);

static inline void contention_cleanup(struct contention *contention)
{
    table_cleanup(&contention->threads);
}
