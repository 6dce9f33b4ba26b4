/* The count, sum, maximum and distribution of values that are not kept, such as waits or sizes. */
#pragma once

#include "base/vec.h"

/* A zeroed tally is empty. For samples, the value that is summed is the period. */
struct tally {
    uint64_t samples, period;
};

static inline void tally_add(struct tally *sum, struct tally more)
{
    sum->samples += more.samples;
    sum->period += more.period;
}

/* Each power of two is split into this many buckets, so a bucket is at most 1/16 of its values. */
enum { HISTOGRAM_STEPS = 16 };

/* A zeroed measure is empty. Set `has_histogram` before the first value to ask for percentiles. */
struct measure {
    uint64_t count, sum, maximum;
    bool has_histogram;
    uint32_t first_bucket;
    u64_vec buckets; /* These are the counts from `first_bucket` to the highest that is used. */
};

static inline void measure_cleanup(struct measure *measure)
{
    vec_cleanup(&measure->buckets);
}

/* These two return false when memory runs out. The first adds `value` as often as `times` says. */
MUST_USE bool measure_add(struct measure *measure, uint64_t value, uint64_t times);
MUST_USE bool measure_merge(struct measure *sum, const struct measure *part);

/*
 * Returns a value that `percent` of the values do not exceed: the top of their last bucket, or the
 * maximum if that is less. Without a histogram it returns the maximum.
 */
uint64_t measure_percentile(const struct measure *measure, double percent);

/* Returns how many values lie in [low, high]. It is exact if low and high + 1 are powers of two. */
uint64_t measure_count_between(const struct measure *measure, uint64_t low, uint64_t high);
