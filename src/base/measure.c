#include "base/measure.h"

#include <math.h>

enum { STEP_BITS = __builtin_ctz(HISTOGRAM_STEPS) };

static uint32_t bucket_of(uint64_t value)
{
    unsigned shift = (unsigned)(63 - __builtin_clzll(value | HISTOGRAM_STEPS)) - STEP_BITS;
    return shift * HISTOGRAM_STEPS + (uint32_t)(value >> shift);
}

static uint64_t bucket_top(uint32_t bucket)
{
    unsigned shift = MAX(bucket / HISTOGRAM_STEPS, 1) - 1;
    return ((uint64_t)(bucket - shift * HISTOGRAM_STEPS + 1) << shift) - 1;
}

static bool add_to_bucket(struct measure *measure, uint32_t bucket, uint64_t count)
{
    u64_vec *buckets = &measure->buckets;
    size_t used = buckets->count;
    uint32_t first = used ? MIN(measure->first_bucket, bucket) : bucket;
    size_t added_below = used ? measure->first_bucket - first : 0;
    size_t needed = MAX(used + added_below, bucket - first + 1);
    if (needed > used && !VEC_RESIZE(buckets, needed))
        return false;
    if (added_below) {
        memmove(buckets->items + added_below, buckets->items, used * sizeof *buckets->items);
        memset(buckets->items, 0, added_below * sizeof *buckets->items);
    }
    measure->first_bucket = first;
    buckets->items[bucket - first] += count;
    return true;
}

bool measure_add(struct measure *measure, uint64_t value, uint64_t times)
{
    if (!times)
        return true;
    measure->count += times;
    measure->sum += value * times;
    measure->maximum = MAX(measure->maximum, value);
    return !measure->has_histogram || add_to_bucket(measure, bucket_of(value), times);
}

bool measure_merge(struct measure *sum, const struct measure *part)
{
    sum->count += part->count;
    sum->sum += part->sum;
    sum->maximum = MAX(sum->maximum, part->maximum);
    sum->has_histogram |= part->has_histogram;
    for (uint32_t i = 0; i < part->buckets.count; i++)
        if (!add_to_bucket(sum, part->first_bucket + i, part->buckets.items[i]))
            return false;
    return true;
}

uint64_t measure_percentile(const struct measure *measure, double percent)
{
    double wanted = ceil((double)measure->count * percent / 100);
    uint64_t seen = 0;
    for (uint32_t i = 0; i < measure->buckets.count; i++) {
        seen += measure->buckets.items[i];
        if ((double)seen >= wanted)
            return MIN(bucket_top(measure->first_bucket + i), measure->maximum);
    }
    return measure->maximum;
}

uint64_t measure_count_between(const struct measure *measure, uint64_t low, uint64_t high)
{
    uint64_t count = 0;
    for (uint32_t i = 0; i < measure->buckets.count; i++) {
        uint32_t bucket = measure->first_bucket + i;
        if (bucket >= bucket_of(low) && bucket <= bucket_of(high))
            count += measure->buckets.items[i];
    }
    return count;
}
