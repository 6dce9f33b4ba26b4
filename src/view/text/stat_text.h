/* The output of `locus stat`: a table, separated values, or a JSON object a line. */
#pragma once

#include "base/output.h"
#include "events/counts.h"

struct stat_format {
    const char *separator; /* -x; or NULL */
    bool json;
    bool group_digits; /* by the calling thread's locale */
    bool repeated;     /* show the spread over runs */
    bool metrics_only, no_summary_column;
};

static inline bool stat_format_is_table(const struct stat_format *format)
{
    return !format->separator && !format->json;
}

/* Writes interval `number`, from 0, which ended `time` nanoseconds after counting began. */
void stat_write_interval(const struct stat_format *format, const struct counts *counts,
                         uint64_t number, uint64_t time, struct output *out);

struct stat_result {
    const char *target;      /* It follows "Performance counter stats for". */
    const u64_vec *each_run; /* These are the elapsed times to list, or NULL. */
    bool has_usage, follows_intervals;
};

/* Writes the counts of a whole run, or their means over all runs. */
void stat_write_result(const struct stat_format *format, const struct counts *counts,
                       const struct stat_result *result, struct output *out);
