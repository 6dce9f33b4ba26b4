/* The mean and the spread of numbers that are not kept. Zeroed is empty. */
#pragma once

#include <math.h>
#include <stdint.h>

struct series {
    uint64_t count;
    double mean, squares; /* The second is Welford's sum of squared distances from the mean. */
    double least, most;
};

static inline void series_add(struct series *series, double value)
{
    double distance = value - series->mean;
    series->least = series->count ? fmin(series->least, value) : value;
    series->most = series->count ? fmax(series->most, value) : value;
    series->mean += distance / (double)++series->count;
    series->squares += distance * (value - series->mean);
}

static inline double series_sum(const struct series *series)
{
    return series->mean * (double)series->count;
}

/* Returns the standard deviation of the mean, which is what perf shows after "+-". */
static inline double series_error(const struct series *series)
{
    double count = (double)series->count;
    return series->count > 1 ? sqrt(series->squares / (count - 1) / count) : 0;
}

static inline double series_error_percent(const struct series *series)
{
    return series->mean > 0 ? 100 * series_error(series) / series->mean : 0;
}
